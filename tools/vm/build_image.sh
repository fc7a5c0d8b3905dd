#!/usr/bin/env bash
# Builds the Debian guest of `make test-vm`, and prints the folder that holds its disk, kernel and
# initrd. The guest holds nothing of sxmctl, so only a change to this file builds it again.
set -euo pipefail

SUITE=trixie
NEEDED=(debian-archive-keyring e2fsprogs fakeroot mmdebstrap)
PACKAGES=(
    # What a small server has
    dbus kmod libpam-systemd linux-image-amd64 pciutils polkitd python3-venv sudo systemd-sysv udev
    # What a desktop adds, and sxmctl must use or get along with. udisks dies without e2fsprogs.
    e2fsprogs modemmanager udisks2
    # The tests' own tools
    dosfstools i2c-tools mtools qemu-guest-agent
)

recipe=$(realpath "$0")
# shellcheck source=tools/debian.sh
. "$(dirname "$recipe")/../debian.sh"
cache=$(realpath -m "${XDG_CACHE_HOME:-$HOME/.cache}/sxmctl/test-vm")
image=$cache/$SUITE-$(sha256sum <"$recipe" | cut -c1-12)

# The machine's apt settings come along, as its mirror may need them.
bootstrap() {
    local mirror
    mirror=$(find_mirror)
    cat /etc/apt/apt.conf /etc/apt/apt.conf.d/* 2>/dev/null | grep '^Acquire::' >apt.conf || true
    # shellcheck disable=SC2016
    mmdebstrap --variant=minbase --architectures=amd64 --include="${PACKAGES[*]}" \
        --aptopt="$PWD/apt.conf" --aptopt='Acquire::Retries "3"' --dpkgopt=force-unsafe-io \
        --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
        --dpkgopt='path-exclude=/usr/lib/modules/*/kernel/drivers/gpu/*' \
        --dpkgopt='path-exclude=/usr/lib/modules/*/kernel/drivers/net/*' \
        --essential-hook='mkdir -p "$1"/etc/initramfs-tools/conf.d' \
        --essential-hook='echo MODULES=list >"$1"/etc/initramfs-tools/conf.d/small' \
        --customize-hook='printf "%s\n" virtio_pci virtio_blk ext4 >"$1"/etc/initramfs-tools/modules' \
        --customize-hook='chroot "$1" update-initramfs -u' \
        --customize-hook='chroot "$1" useradd --create-home --shell /bin/bash owner' \
        --customize-hook='echo "owner ALL=(ALL) NOPASSWD:ALL" >"$1"/etc/sudoers.d/owner' \
        --customize-hook='echo guest >"$1"/etc/hostname' \
        --customize-hook='echo 127.0.0.1 localhost guest >"$1"/etc/hosts' \
        $SUITE root.tar "deb $ARCHIVE_KEY $mirror $SUITE main"
}

make_disk() {
    mkdir root image
    fakeroot sh -ec 'tar -xf root.tar -C root; mke2fs -q -t ext4 -d root image/disk.img 4G'
    cp root/boot/vmlinuz-* image/vmlinuz
    cp root/boot/initrd.img-* image/initrd.img
}

if [ ! -d "$image" ]; then
    require_packages "${NEEDED[@]}"
    mkdir -p "$cache"
    exec 9>"$cache/lock"
    flock 9 # a second run waits, and finds the first one's result
fi
if [ ! -d "$image" ]; then
    echo "Building a Debian guest, once; this takes a few minutes." >&2
    enter_work_folder "$cache"
    {
        bootstrap
        make_disk
    } >log 2>&1
    rm -rf "${cache:?}/$SUITE"-* # of older recipes; a guest that runs keeps its disk open
    mv image "$image"
fi
echo "$image"
