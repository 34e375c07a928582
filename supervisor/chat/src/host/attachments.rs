//! An order as a prompt, with its files where the agent can read them.

use std::path::Path;
use std::{fs, io};

use zapbox_agents::acp::Block;

use crate::tables::Order;

/// In bytes. Encoded, this is the most that the models take; a larger image goes as a file only.
const LARGEST_IMAGE: u64 = 3_750_000;

/// The files go into the `runtime` folder, where the agent cannot have left a link for us to follow.
pub fn prompt(
    order: &Order,
    spool: &Path,
    runtime: &Path,
    sees_images: bool,
) -> io::Result<Vec<Block>> {
    let mut blocks = Vec::from_iter((!order.text.is_empty()).then(|| Block::text(&order.text)));
    let folder = runtime.join("attachments");
    for name in &order.files {
        fs::create_dir_all(&folder)?;
        let path = folder.join(name);
        let size = fs::copy(spool.join(name), &path)?;
        blocks.push(Block::file(name, &path));
        if sees_images && size <= LARGEST_IMAGE {
            blocks.extend(Block::image(&fs::read(&path)?));
        }
    }
    Ok(blocks)
}
