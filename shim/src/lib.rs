//! The multicall shim and the gate's wire format.
