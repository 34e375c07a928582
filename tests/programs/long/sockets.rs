//! CPython's tests of sockets end the same, test by test, with zapbox and without.

use zapbox_test_support::Scratch;

use crate::agents::offline::Offline;
use crate::cpython::differing;

/// UDP-Lite is left out: a session has none, and nor have newer kernels.
#[test]
fn cpythons_socket_tests_end_alike() {
    let _offline = Offline::enter();
    assert!(
        Scratch::new().landlock_abi() >= 10,
        "UDP in a session needs Linux 7.2"
    );
    let modules = "--ignore *UDPLITE* test_socket test_asyncio";
    assert_eq!(differing(modules, 2500), [""; 0]);
}
