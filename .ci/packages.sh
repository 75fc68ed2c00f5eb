# For the set-up scripts to source.

install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "Install the equivalent of Debian's $*, then run this again." >&2
        exit 1
    fi
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "$@"
}
