# Stands in for each of zsh's start-up files. It reads the user's own file of this name, and then puts
# the shims first on PATH again: on macOS, /etc/zprofile moves them behind /usr/bin.
ZDOTDIR=${_zapbox_zdotdir-${ZAPBOX_ZDOTDIR-}}
[[ -n $ZDOTDIR ]] || unset ZDOTDIR
# Here-documents go to /tmp otherwise, which Seatbelt keeps closed.
[[ ${TMPPREFIX-} != /tmp/zsh ]] || TMPPREFIX=${TMPDIR:-/tmp}/zsh
if [[ -r ${ZDOTDIR:-$HOME}/${${(%):-%x}:t} ]]; then
    source "${ZDOTDIR:-$HOME}/${${(%):-%x}:t}"
fi
# That file may have moved the ones that follow it.
_zapbox_zdotdir=${ZDOTDIR-}
export ZDOTDIR="${${(%):-%x}:h}"
path=("$ZDOTDIR" "${(@)path:#"$ZDOTDIR"}")
