# shellcheck shell=bash
# As BASH_ENV, this puts the wrappers back on a PATH that a login shell has reset.
if [[ -r ${ZAPBOX_USER_BASH_ENV-} ]]; then
    # shellcheck source=/dev/null
    . "$ZAPBOX_USER_BASH_ENV"
fi
if shopt -q login_shell; then
    PATH=${BASH_SOURCE[0]%/*}:$PATH
fi
