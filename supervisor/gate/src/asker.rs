//! Whoever is held up until the gate has decided.

/// A pair of closures is one too, in the order of these methods.
pub trait Asker {
    /// A probe is withdrawn once this is false.
    fn is_waiting(&self) -> bool;
    /// Shows a line where the command's own errors would go.
    fn tell(&self, line: &str);
}

impl<W: Fn() -> bool, T: Fn(&str)> Asker for (W, T) {
    fn is_waiting(&self) -> bool {
        self.0()
    }

    fn tell(&self, line: &str) {
        self.1(line)
    }
}
