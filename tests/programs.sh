#!/bin/sh
# Installs the missing ones among PROGRAM:PACKAGE..., or prints the one command that does.
set -eu
missing=""
for pair in "$@"; do
    command -v "${pair%%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
[ -n "$missing" ] || exit 0

if command -v apt-get >/dev/null; then
    install="apt-get update -qq && apt-get install -y -qq$missing"
elif command -v dnf >/dev/null; then
    install="dnf install -y$missing"
elif command -v pacman >/dev/null; then
    install="pacman -S --needed --noconfirm$missing"
else
    echo "Some programs are missing. Install them with: brew install$missing" >&2
    exit 1
fi

if [ "$(id -u)" = 0 ]; then
    sh -c "$install"
elif sudo -n true 2>/dev/null; then
    sudo sh -c "$install"
else
    echo "Some programs are missing. Install them with: sudo sh -c '$install'" >&2
    exit 1
fi
