/* Just enough of a C++ runtime for throw.cc, as bare metal has no library for it here:
 * one exception at a time, of exactly the type that is caught. */
#include <unwind.h>
#include "board.h"

static struct { struct _Unwind_Exception header; const void *type; uint64_t object[2]; } thrown;
const void *_ZTVN10__cxxabiv117__class_type_infoE[3];

void abort(void) { board_exit(3); }
void *__cxa_allocate_exception(size_t size) { return size <= sizeof thrown.object ? thrown.object : 0; }
void *__cxa_begin_catch(void *header) { (void)header; return thrown.object; }
void __cxa_end_catch(void) {}

void __cxa_throw(void *object, void *type, void (*destroy)(void *))
{
    (void)object, (void)destroy;
    thrown.type = type;
    _Unwind_RaiseException(&thrown.header);
    abort();
}

static uint32_t number(const uint8_t **p, int is_signed)
{
    uint32_t value = 0, shift = 0, byte;
    do
        byte = *(*p)++, value |= (byte & 0x7f) << shift, shift += 7;
    while (byte & 0x80);
    return is_signed && byte & 0x40 ? value | ~0u << shift : value;
}

/* What a frame does about the exception, by its table of call sites. */
struct landing { uint32_t pad, choice, cleans; };

static struct landing find_landing(struct _Unwind_Context *context)
{
    struct landing l = {0};
    const uint8_t *p = _Unwind_GetLanguageSpecificData(context), *types = 0;
    uint32_t start = _Unwind_GetRegionStart(context), at = _Unwind_GetIP(context) - 1 - start, action = 0;
    uint8_t encoding = p[1];
    if (p += 2, encoding != 0xff) {
        uint32_t distance = number(&p, 0);
        types = p + distance;
    }
    p++;
    uint32_t size = number(&p, 0);
    const uint8_t *actions = p + size;
    while (p < actions) {
        uint32_t from = number(&p, 0), length = number(&p, 0), lands = number(&p, 0), does = number(&p, 0);
        if (at - from < length && lands)
            l.pad = start + lands, action = does, l.cleans = !does;
    }
    for (p = actions + action - 1; action && !l.choice;) {
        uint32_t filter = number(&p, 1);
        const uint8_t *link = p;
        const uint32_t *entry = (const uint32_t *)types - filter;
        if (filter) {
            uintptr_t type = *entry + (encoding & 0x10 ? (uintptr_t)entry : 0);
#ifdef __mips__
            type = encoding & 0x80 ? *(uintptr_t *)type : type;
#endif
            l.choice = type == (uintptr_t)thrown.type ? filter : 0;
        } else {
            l.cleans = 1;
        }
        action = number(&p, 1), p = link + (int32_t)action;
    }
    return l;
}

static _Unwind_Reason_Code decide(struct _Unwind_Context *context, int searching)
{
    struct landing l = find_landing(context);
    if (searching || !(l.choice || l.cleans))
        return l.choice ? _URC_HANDLER_FOUND : _URC_CONTINUE_UNWIND;
    _Unwind_SetGR(context, __builtin_eh_return_data_regno(0), (uintptr_t)&thrown.header);
    _Unwind_SetGR(context, __builtin_eh_return_data_regno(1), l.choice);
    _Unwind_SetIP(context, l.pad);
    return _URC_INSTALL_CONTEXT;
}

#ifdef __arm__
__attribute__((used)) static void *header(void) { return &thrown.header; }
__asm__(".section .text.__cxa_end_cleanup,\"ax\"\n .syntax unified\n .global __cxa_end_cleanup\n .thumb_func\n"
        "__cxa_end_cleanup: push {r1, r2, r3, r4}\n mov r4, lr\n bl header\n mov lr, r4\n pop {r1, r2, r3, r4}\n bl _Unwind_Resume\n"
        ".size __cxa_end_cleanup, . - __cxa_end_cleanup\n .text");

_Unwind_Reason_Code __gxx_personality_v0(_Unwind_State state, _Unwind_Control_Block *header, _Unwind_Context *context)
{
    _Unwind_Reason_Code code = _URC_CONTINUE_UNWIND;
    _Unwind_SetGR(context, 12, (uintptr_t)header);
    if ((state & _US_ACTION_MASK) != _US_UNWIND_FRAME_RESUME)
        code = decide(context, (state & _US_ACTION_MASK) == _US_VIRTUAL_UNWIND_FRAME);
    return code != _URC_CONTINUE_UNWIND || __gnu_unwind_frame(header, context) == _URC_OK ? code : _URC_FAILURE;
}
#else
_Unwind_Reason_Code __gxx_personality_v0(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
                                         struct _Unwind_Exception *header, struct _Unwind_Context *context)
{
    return decide(context, actions & _UA_SEARCH_PHASE);
}

/* Looks in .eh_frame_hdr, whose pairs of code and record count from its start. */
const void *_Unwind_Find_FDE(const char *pc, const void *bases[3])
{
    extern const int32_t frame_index[];
    const char *base = (const char *)frame_index;
    for (const int32_t *pair = frame_index + 1 + 2 * frame_index[2]; pair > frame_index + 1; pair -= 2)
        if (base + pair[0] <= pc)
            return bases[2] = base + pair[0], base + pair[1];
    return 0;
}

int pthread_once(int *done, void (*run)(void)) { return (*done)++ ? 0 : (run(), 0); }
size_t strlen(const volatile char *s) { size_t n = 0; while (s[n]) n++; return n; }
void *memset(void *to, int c, size_t n) { while (n) ((volatile char *)to)[--n] = c; return to; }
void *memcpy(void *to, const void *from, size_t n) { while (n--) ((volatile char *)to)[n] = ((const char *)from)[n]; return to; }
#endif
