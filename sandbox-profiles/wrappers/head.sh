#!/bin/sh
# The start of every wrapper. Wrappers run inside the session, with its rights,
# and only keep a tool working as it does outside.

# Prints the program that this wrapper stands in front of.
find_real() (
    set -f
    IFS=:
    for folder in $PATH; do
        case $folder in "${0%/*}" | */zapbox/shims/*) continue ;; esac
        if [ -f "$folder/${0##*/}" ] && [ -x "$folder/${0##*/}" ]; then
            printf '%s\n' "$folder/${0##*/}"
            return
        fi
    done
    echo "${0##*/}: not found" >&2
    return 127
)
