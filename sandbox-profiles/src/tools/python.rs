//! uv makes a virtual environment anew if its Python is not in uv's own folder.

use zapbox_base::paths;

use super::Tools;

const PYTHONS: &str = "UV_PYTHON_INSTALL_DIR";

/// The private home's folder has links to the owner's Pythons, but under other paths.
pub fn prepare(tools: &mut Tools) {
    let settings = tools.spec.project.join(".venv/pyvenv.cfg");
    if let Ok(settings) = paths::read_text(&settings)
        && let Some(users) = tools.places.current(format!("${PYTHONS}"))
        && settings.contains(&format!("home = {}/", users.display()))
    {
        tools.env.set(PYTHONS, users);
    }
}
