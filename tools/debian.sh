# shellcheck shell=bash
# What the scripts that build from Debian's archive share. They source this file.

# shellcheck disable=SC2034
ARCHIVE_KEY='[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]'

fail() {
    echo "$(basename "$0"): $1" >&2
    exit "${2:-1}"
}

require_packages() {
    command -v dpkg-query >/dev/null || fail "this needs Debian"
    local package missing=()
    for package in "$@"; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
            missing+=("$package")
    done
    [ ${#missing[@]} = 0 ] ||
        fail "first run: sudo apt-get install --no-install-recommends ${missing[*]}"
}

# apt reads its own configuration, in either format. Before the first `apt-get update` it knows
# no labels, and the mirror is told by its suite.
find_mirror() {
    local codename mirror
    codename=$(. /etc/os-release && echo "${VERSION_CODENAME:-stable}")
    # shellcheck disable=SC2016
    mirror=$(
        {
            apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian'
            apt-get indextargets --format '$(REPO_URI)' --no-release-info \
                "Release: $codename" 'Component: main'
        } | sed -n 1p
    )
    [ -n "$mirror" ] || fail "apt's configuration names no Debian mirror"
    echo "$mirror"
}

# Changes to a new folder under $1, which is removed at the exit. After a failure, the end of the
# file `log` in it is shown first.
enter_work_folder() {
    work=$(mktemp -d "$1/build.XXXXXX")
    exec 3>&2
    trap leave_work_folder EXIT
    cd "$work" || exit
}

leave_work_folder() {
    local status=$?
    if [ $status != 0 ] && [ -s "$work/log" ]; then
        tail -n 30 "$work/log" >&3
    fi
    rm -rf "$work"
}
