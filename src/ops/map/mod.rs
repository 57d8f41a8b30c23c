//! The map: one page, built into the binary, that shows a live server or a recording.
//!
//! The page polls for its data, so the map costs a loop nothing while no page is open.

mod cache;
mod frame;
mod inspector;
mod live;
mod playback;
mod players;
mod profile;
mod reply;
mod seeker;

use axum::Router;
use axum::http::header;
use axum::routing::get;

pub(super) use self::live::routes;
pub(crate) use self::playback::PlaybackServer;

/// The Content Security Policy. It forbids inline code, other origins, markup built from strings, and framing by
/// another page.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// Each file's path, type and text.
const FILES: [(&str, &str, &str); 9] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/map/style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
    ("/map/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/map/api.js", SCRIPT, include_str!("page/api.js")),
    ("/map/charts.js", SCRIPT, include_str!("page/charts.js")),
    ("/map/dom.js", SCRIPT, include_str!("page/dom.js")),
    ("/map/main.js", SCRIPT, include_str!("page/main.js")),
    ("/map/playback.js", SCRIPT, include_str!("page/playback.js")),
    ("/map/world.js", SCRIPT, include_str!("page/world.js")),
];

/// Returns whether a path is one of the page's files. They need no secret, because they are the same on every server,
/// and a browser cannot send a bearer token when it loads a page.
pub(super) fn is_file(path: &str) -> bool {
    FILES.iter().any(|(own, ..)| *own == path)
}

fn files() -> Router {
    FILES.into_iter().fold(Router::new(), |router, (path, kind, text)| {
        let headers = [(header::CONTENT_TYPE, kind), (header::CONTENT_SECURITY_POLICY, POLICY)];
        router.route(path, get(async move || (headers, text)))
    })
}
