#!/bin/bash
# Process 1 of a guest that .ci/check-old-kernel boots. HALF, from the kernel's command line, is 1 or 2.
# Only the last line that this prints counts as a pass.
set -euo pipefail
export PATH=/usr/bin
[[ $$ == 1 ]] || exit 2

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mkdir /dev/pts /dev/shm
mount -t devpts -o gid=5,mode=620 devpts /dev/pts
mount -t tmpfs shm /dev/shm
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
ip link set lo up
# A whole Debian loads these when zapbox first asks who listens on a port.
insmod /check/inet_diag.ko
insmod /check/tcp_diag.ko
echo 1 >/proc/sys/kernel/yama/ptrace_scope

# The second serial port keeps this apart from the kernel's messages. Setting it waits until all is sent.
exec </dev/null >/dev/ttyS1 2>&1
stty -opost <&1
trap 'stty -opost <&1' EXIT

failures=0
as_user=(setpriv --reuid 1000 --regid 1000 --clear-groups)

# expect WHAT EXPECTED FOUND
expect() {
    if [[ $2 == "$3" ]]; then
        echo "$1: $3"
    else
        echo "FAILED: $1: expected '$2', found '$3'"
        ((++failures))
    fi
}

# selftest WHAT LAST_LINE WRAPPER...
selftest() {
    local report status=0
    report=$("${@:3}" /check/zapbox selftest 2>&1) || status=$?
    [[ $status == 0 && $report == *"$2" ]] || echo "$report"
    expect "selftest $1" "$2; exit 0" "${report##*$'\n'}; exit $status"
}

expect "Linux" 6.1 "$(uname -r | cut -d. -f1,2)"
expect "Landlock ABI" 2 "$(/check/landlock-abi)"
expect "Yama's ptrace_scope" 1 "$(</proc/sys/kernel/yama/ptrace_scope)"
expect "network devices" lo "$(ls /sys/class/net)"

# Every other test. With no name at all, the whole suite would run.
mapfile -t tests < <(sed -n "$HALF~2p" /check/tests)
if ((${#tests[@]})); then
    status=0
    "${as_user[@]}" /check/deps/blackbox --color never --exact "${tests[@]}" || status=$?
    expect "the tests' exit code" 0 "$status"
fi

all_held='9 held, 0 failed, 0 not enforced here'
no_listener='4 held, 0 failed, 5 not enforced here'
if ((HALF == 1)); then
    selftest "as a user" "$all_held" "${as_user[@]}"
    selftest "with the listener taken" "$no_listener" "${as_user[@]}" /check/take-listener
else
    selftest "as root" "$all_held" env
    echo 2 >/proc/sys/kernel/yama/ptrace_scope
    selftest "with ptrace_scope at 2" "$no_listener" "${as_user[@]}"
fi

((failures == 0)) && echo 'every check passed'
