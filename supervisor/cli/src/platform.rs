//! The values of `--platform`.

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Platform {
    Linux,
    Macos,
}

impl Platform {
    pub const HERE: Platform = match cfg!(target_os = "macos") {
        true => Platform::Macos,
        false => Platform::Linux,
    };
}
