/* A serial protocol in small: a ring buffer, a checksum and a frame parser. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { RING_SIZE = 64, MAX_PAYLOAD = 32, START_BYTE = 0x7e };

struct ring {
	uint8_t bytes[RING_SIZE];
	unsigned head, tail;
};

enum state { AWAIT_START, AWAIT_LENGTH, IN_PAYLOAD, AWAIT_CRC_HIGH, AWAIT_CRC_LOW };

struct parser {
	enum state state;
	unsigned length, received, errors;
	uint16_t crc;
	uint8_t payload[MAX_PAYLOAD];
};

bool ring_put(struct ring *ring, uint8_t byte)
{
	if (ring->head - ring->tail == RING_SIZE)
		return false;
	ring->bytes[ring->head++ % RING_SIZE] = byte;
	return true;
}

int ring_get(struct ring *ring)
{
	if (ring->head == ring->tail)
		return -1;
	return ring->bytes[ring->tail++ % RING_SIZE];
}

uint16_t crc16(const uint8_t *bytes, size_t length)
{
	uint16_t crc = 0xffff;
	for (size_t i = 0; i < length; i++) {
		crc ^= bytes[i] << 8;
		for (int bit = 0; bit < 8; bit++)
			crc = crc & 0x8000 ? crc << 1 ^ 0x1021 : crc << 1;
	}
	return crc;
}

bool frame_send(struct ring *ring, const uint8_t *payload, size_t length)
{
	uint16_t crc = crc16(payload, length);
	bool fits = ring_put(ring, START_BYTE) && ring_put(ring, length);
	for (size_t i = 0; fits && i < length; i++)
		fits = ring_put(ring, payload[i]);
	return fits && ring_put(ring, crc >> 8) && ring_put(ring, crc);
}

/* Returns true when byte completes a valid frame. */
static bool parser_step(struct parser *parser, uint8_t byte)
{
	switch (parser->state) {
	case AWAIT_START:
		if (byte == START_BYTE)
			parser->state = AWAIT_LENGTH;
		break;
	case AWAIT_LENGTH:
		parser->length = byte;
		parser->received = 0;
		parser->state = byte == 0 || byte > MAX_PAYLOAD ? AWAIT_START : IN_PAYLOAD;
		break;
	case IN_PAYLOAD:
		parser->payload[parser->received++] = byte;
		if (parser->received == parser->length)
			parser->state = AWAIT_CRC_HIGH;
		break;
	case AWAIT_CRC_HIGH:
		parser->crc = byte << 8;
		parser->state = AWAIT_CRC_LOW;
		break;
	case AWAIT_CRC_LOW:
		parser->state = AWAIT_START;
		if ((parser->crc | byte) == crc16(parser->payload, parser->length))
			return true;
		parser->errors++;
		break;
	}
	return false;
}

/* Returns the length of the next whole frame, or 0 if there is none yet. */
size_t frame_receive(struct parser *parser, struct ring *ring)
{
	for (int byte; (byte = ring_get(ring)) >= 0;)
		if (parser_step(parser, byte))
			return parser->length;
	return 0;
}
