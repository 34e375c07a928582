# shellcheck shell=sh
# Cargo rebuilds a crate whose source has moved, so a second CARGO_HOME would
# rebuild everything at each switch between a session and the user's shell.
# Whenever the user's own has all that a build needs, use it, read-only.

real=$(find_real) || exit
case ${CARGO_HOME:-$HOME/.cargo} in
    "${ZAPBOX_USER_CARGO_HOME-}" | "${ZAPBOX_CARGO_HOME-}") export CARGO_HOME="${ZAPBOX_CARGO_HOME-}" ;;
    *) exec "$real" "$@" ;;
esac

# Whether this is a build, and one that needs no download.
builds_offline() {
    builds=
    keep_next=
    passed_on=
    # Keep only the arguments that choose which crates are needed.
    for argument; do
        shift
        case $passed_on$keep_next$argument in
            --) passed_on=yes ;;
            -p | --package | -F | --features | --target | --manifest-path)
                set -- "$@" "$argument"
                keep_next=keep: ;;
            keep:* | --package=* | --features=* | --target=* | --manifest-path=* | --workspace | --all-features)
                set -- "$@" "$argument"
                keep_next= ;;
            -* | +*) ;;
            b | build | c | check | t | test | r | run | d | doc | bench | clippy | rustc | nextest) builds=${builds:-yes} ;;
            *) builds=${builds:-no} ;;
        esac
    done
    [ "$builds" = yes ] &&
        CARGO_HOME=$ZAPBOX_USER_CARGO_HOME "$real" tree --frozen --depth 0 "$@" >/dev/null 2>&1
}

if builds_offline "$@"; then
    CARGO_HOME=$ZAPBOX_USER_CARGO_HOME
fi
exec "$real" "$@"
