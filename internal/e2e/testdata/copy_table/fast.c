// The script puts this file's code in RAM, by the file's name alone.
int sum_in_ram(const volatile int *values, int count) {
    int sum = 0;
    for (int i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

unsigned address_of_ram_code(void) { return (unsigned)sum_in_ram; }
