#!/usr/bin/env bash
# Builds the MicroPython runtime that the tests boot, and prints the path of its UF2.
#
#     tools/build_runtime.sh [RPI_PICO | RPI_PICO2]
#
# The sources are Debian 13's, fetched with an apt state of their own, so the machine's packages
# stay as they are. The result lacks the official image's TLS and its frozen drivers.
set -euo pipefail

SUITE=trixie
MICROPYTHON=1.25.0+ds-1
PICO_SDK=2.1.1-1
TINYUSB=0.18.0+dfsg-1
NEEDED=(
    cmake debian-archive-keyring g++ gcc-arm-none-eabi libnewlib-arm-none-eabi
    libstdc++-arm-none-eabi-newlib make python3 xz-utils
)

# shellcheck source=tools/debian.sh
. "$(dirname "$0")/debian.sh"

board=${1:-RPI_PICO}
case $board in # families from the Pico SDK's boot/uf2.h
    RPI_PICO) family=0xe48bff56 ;;
    RPI_PICO2) family=0xe48bff59 ;;
    *) fail "the board is RPI_PICO or RPI_PICO2; Debian has no source for the W boards' radio" 2 ;;
esac

cache=$(realpath -m "${XDG_CACHE_HOME:-$HOME/.cache}/sxmctl/test-runtime")
uf2=$cache/$board-$MICROPYTHON-sdk$PICO_SDK-usb$TINYUSB.uf2

check_tools() {
    command -v dpkg-query >/dev/null ||
        fail "this needs Debian; elsewhere, set SXMCTL_MICROPYTHON_UF2 to an official image"
    require_packages "${NEEDED[@]}"
}

fetch_sources() {
    local mirror
    mirror=$(find_mirror)
    mkdir -p apt/lists/partial apt/cache apt/none
    printf '%s %s %s %s main\n' deb "$ARCHIVE_KEY" "$mirror" $SUITE \
        deb-src "$ARCHIVE_KEY" "$mirror" $SUITE >apt/sources.list
    local apt=(
        apt-get -qq -o Dir::Etc::SourceList="$PWD/apt/sources.list"
        -o Dir::Etc::SourceParts="$PWD/apt/none" -o Dir::State::Lists="$PWD/apt/lists"
        -o Dir::Cache="$PWD/apt/cache" -o Acquire::Languages=none -o Acquire::Retries=3
    )
    "${apt[@]}" update --error-on=any
    "${apt[@]}" source --download-only "micropython=$MICROPYTHON"
    "${apt[@]}" download "pico-sdk-source=$PICO_SDK" "tinyusb-source=$TINYUSB"
}

unpack_sources() {
    mkdir source
    tar -xf micropython_*.orig.tar.xz -C source --strip-components=1
    local library
    for library in pico-sdk tinyusb; do
        dpkg-deb -x "$library"-source_*.deb packages
        mv -T "packages/usr/src/$library" "source/lib/$library"
    done
}

# Debian ships neither micropython-lib nor Mbed TLS with it. SHA-256 then uses the bundled code.
drop_absent_libraries() {
    local port=source/ports/rp2
    touch source/lib/micropython-lib/README.md # what the build takes as proof of the submodule
    # shellcheck disable=SC2016
    printf '%s\n' 'freeze("$(PORT_DIR)/modules")' 'include("$(MPY_DIR)/extmod/asyncio")' \
        >$port/boards/manifest.py
    sed -i -E '/MICROPY_SSL_MBEDTLS ON|mbedtls_port\.c|micropy_lib_mbedtls/d' $port/CMakeLists.txt
    sed -i -E '/#define MICROPY_(SSL_MBEDTLS|PY_HASHLIB_SHA1|PY_CRYPTOLIB) /s/\(1\)/(0)/' \
        $port/mpconfigport.h
}

compile() {
    export MICROPY_GIT_TAG=v${MICROPYTHON%%+*} # or a repository above the cache lends its tag
    make -j"$(nproc)" -C source/mpy-cross
    cmake -S source/ports/rp2 -B build -DMICROPY_BOARD="$board" -DPICO_NO_PICOTOOL=1 \
        -DPICO_BUILD_DOCS=0
    make -j"$(nproc)" -C build
    python3 source/tools/uf2conv.py --convert --base 0x10000000 --family $family \
        --output runtime.uf2 build/firmware.bin
}

if [ ! -s "$uf2" ]; then
    check_tools
    mkdir -p "$cache"
    exec 9>"$uf2.lock"
    flock 9 # a second run waits, and finds the first one's result
fi
if [ ! -s "$uf2" ]; then
    echo "Building MicroPython for $board, once; this takes a few minutes." >&2
    enter_work_folder "$cache"
    unset MAKEFLAGS MAKELEVEL # a calling make's variables are not this build's
    {
        fetch_sources
        unpack_sources
        drop_absent_libraries
        compile
    } >log 2>&1
    mv runtime.uf2 "$uf2"
fi
echo "$uf2"
