CPU = -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16

run: tipper.elf
	qemu-system-arm -M mps2-an386 -display none -semihosting -kernel $<

tipper.elf: main.c start.c tipper.c
	arm-none-eabi-gcc $(CPU) -O2 --specs=rdimon.specs -Wl,--section-start=.vectors=0 $^ -lm -o $@
