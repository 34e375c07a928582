# shellcheck shell=sh
# pnpm records its store in node_modules and will not go on with another, but a
# session cannot write the user's store. So the record names the session's store
# for just as long as pnpm is changing or listing packages.

real=$(find_real) || exit
ours=${ZAPBOX_PNPM_STORE-}
# `pnpm run` would install by itself, past this script, and leave the wrong record.
export pnpm_config_verify_deps_before_run="${pnpm_config_verify_deps_before_run:-warn}"

folder=.
needs_store=
previous=
for argument; do
    case $previous:$argument in
        -C:* | --dir:*) folder=$argument ;;
        *:--dir=*) folder=${argument#*=} ;;
        *:run | *:exec | *:dlx | *:--) break ;;
        *:add | *:i | *:install | *:ci | *:it | *:install-test | *:up | *:update | *:upgrade | \
            *:rm | *:remove | *:un | *:uninstall | *:ln | *:link | *:unlink | *:rb | *:rebuild | \
            *:prune | *:dedupe | *:fetch | *:import | *:patch | *:patch-* | *:approve-builds | \
            *:list | *:ls | *:ll | *:la | *:why | *:licenses) needs_store=yes ;;
    esac
    previous=$argument
done
# The second test is for a pnpm that another one started.
if [ -z "$needs_store" ] || [ "${pnpm_config_store_dir-}" = "$ours" ]; then
    exec "$real" "$@"
fi

# Prints the nearest record. A workspace has one, at its top.
find_record() (
    cd -- "$folder" 2>/dev/null || return
    until [ -f node_modules/.modules.yaml ]; do
        [ "$PWD" != / ] && [ ! -e .git ] && cd .. || return
    done
    printf '%s\n' "$PWD/node_modules/.modules.yaml"
)

# A store is FOLDER/vN. The record is YAML or JSON, by pnpm's version.
recorded_store() {
    record=$(find_record) && sed -n 's|^ *"\{0,1\}storeDir[^/]*\(/.*\)/v[0-9]*[",'\'']*$|\1|p' "$record"
}

record_store() {
    record=$(find_record) || return
    STORE=$1 awk '/^ *"?storeDir/ && match($0, /\/.*\/v/) {
        $0 = substr($0, 1, RSTART - 1) ENVIRON["STORE"] substr($0, RSTART + RLENGTH - 2)
    } 1' "$record" >"$record.$$" && mv "$record.$$" "$record"
}

users=$(recorded_store)
# A store inside the project is writable, and needs none of this.
if record=$(find_record); then
    case $users in "${record%node_modules/*}"*) exec "$real" "$@" ;; esac
fi
if [ -z "$users" ] || [ "$users" = "$ours" ]; then
    users=$("$real" config get store-dir 2>/dev/null)
    case $users in /*) ;; *) users=${ZAPBOX_USER_PNPM_STORE-} ;; esac
fi

# Outlive an interrupted pnpm, to put the record back.
trap : HUP INT TERM
record_store "$ours"
npm_config_store_dir=$ours pnpm_config_store_dir=$ours "$real" "$@"
status=$?
if [ "$(recorded_store)" = "$ours" ]; then
    record_store "$users"
fi
exit "$status"
