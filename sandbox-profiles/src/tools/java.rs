//! Gradle and Maven each take the owner's downloads as a second cache, which they only read.

use std::path::Path;

use super::Tools;

pub fn prepare(tools: &mut Tools) {
    let existing = |template| tools.places.current(template).filter(|it| it.is_dir());
    if let Some(modules) = existing("$GRADLE_USER_HOME/caches/modules-2") {
        let folder = Path::new(".gradle/read-only");
        tools.home.links.insert(folder.join("modules-2"), modules);
        (tools.env).set("GRADLE_RO_DEP_CACHE", tools.home.path.join(folder));
    }
    // Maven splits the variable at spaces, and the property at commas.
    if let Some(repository) = existing("~/.m2/repository")
        && let Some(repository) = repository.to_str().filter(|it| !it.contains([' ', ',']))
    {
        let mut options = tools.env.get("MAVEN_OPTS").unwrap_or_default().to_owned();
        options.push(format!(" -Dmaven.repo.local.tail={repository}"));
        tools.env.set("MAVEN_OPTS", options);
    }
}
