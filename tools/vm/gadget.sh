#!/bin/bash
# Runs in the guest: is a Pico on the kernel's virtual USB port N, until it is stopped.
#
#     gadget.sh serial-N    MicroPython's serial port, joined to QEMU's port picoN
#     gadget.sh drive-N     the RP2040's bootloader, whose drive is QEMU's disk `pico`
#
# Source: Linux's Documentation/usb/gadget_configfs.rst.
set -eu
kind=${1%-*} number=${1#*-}
modprobe dummy_hcd num=2 is_high_speed=0
modprobe libcomposite
mkdir -p "/sys/kernel/config/usb_gadget/$1"
cd "/sys/kernel/config/usb_gadget/$1"
case $kind in
    serial) product=0x0005 function=acm.0 ;;
    drive) product=0x0003 function=mass_storage.0 ;;
esac
mkdir -p configs/c.1 functions/$function
[ -e configs/c.1/$function ] || ln -s functions/$function configs/c.1
echo 0x2e8a >idVendor
echo $product >idProduct
trap 'echo >UDC' EXIT

if [ "$kind" = drive ]; then
    echo /dev/disk/by-id/virtio-pico >functions/$function/lun.0/file
    echo "dummy_udc.$number" >UDC
    sleep infinity
fi

# The gadget's tty hangs up whenever the USB host lets go of it.
exec 3<>"/dev/virtio-ports/pico$number"
tty=/dev/ttyGS$(cat functions/$function/port_num)
stty -F "$tty" raw -echo clocal
echo "dummy_udc.$number" >UDC
while :; do cat <&3 >"$tty" || :; sleep 0.1; done &
while :; do cat "$tty" >&3 || :; sleep 0.1; done
