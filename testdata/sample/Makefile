# sample.o is committed so that zrelink can be tried without a cross compiler.
sample.o: sample.c
	arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -O0 -g -Wall \
	    -ffunction-sections -fdata-sections \
	    -fdebug-prefix-map=$(CURDIR)=. -fdebug-prefix-map=/usr/= -c $< -o $@
