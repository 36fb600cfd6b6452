// Exceptions that start in libstdc++, or that pass through its frames.
#include <cstdio>
#include <ostream>
#include <stdexcept>
#include <string>

struct Noisy {
	~Noisy() { std::puts("unwound"); }
};

struct Refusing : std::streambuf {
	int overflow(int c) override { throw c; }
};

int main()
{
	try {
		Noisy noisy;
		std::string("short").substr(9);
	} catch (const std::out_of_range &) {
		std::puts("out of range");
	}

	// The stream catches this, sets badbit and throws it again.
	Refusing buffer;
	std::ostream stream(&buffer);
	stream.exceptions(std::ios::badbit);
	try {
		stream << 7;
	} catch (int c) {
		std::printf("refused %c, bad %d\n", c, stream.bad());
	}
}
