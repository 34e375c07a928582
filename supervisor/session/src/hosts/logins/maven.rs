//! The servers of Maven's `settings.xml`, each for the mirror or the repository that has its id there.

use roxmltree::{Document, Node};
use zapbox_guards::network::RegistryLogin;

use super::{Owner, expanded};

const PLACES: [&str; 3] = ["mirror", "repository", "pluginRepository"];

pub fn logins(owner: &Owner) -> Vec<RegistryLogin> {
    let text = owner.texts(&["~/.m2/settings.xml"]).concat();
    let Ok(settings) = Document::parse(text.trim_start()) else {
        return Vec::new();
    };
    let value = |node: Node, name: &str| {
        let text = node.children().find(|it| it.has_tag_name(name))?.text()?;
        expanded(text.trim(), &|name| owner.variable(name))
    };
    let login = |place: Node| {
        let (id, url) = (value(place, "id")?, value(place, "url")?);
        let mut servers = settings
            .descendants()
            .filter(|it| it.has_tag_name("server"));
        let server = servers.find(|it| value(*it, "id").as_ref() == Some(&id))?;
        if let Some(header) = server.descendants().find(|it| it.has_tag_name("property")) {
            return RegistryLogin::in_header(
                &url,
                &value(header, "name")?,
                &value(header, "value")?,
            );
        }
        // One in braces is encrypted.
        let password = value(server, "password").filter(|it| !it.starts_with('{'))?;
        RegistryLogin::basic(&url, &value(server, "username")?, &password)
    };
    let is_place = |node: &Node| PLACES.contains(&node.tag_name().name());
    (settings.descendants().filter(is_place).filter_map(login)).collect()
}
