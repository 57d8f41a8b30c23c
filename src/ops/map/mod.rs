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
const STYLE: &str = "text/css; charset=utf-8";

macro_rules! page_file {
    ($name:literal, $kind:expr) => {
        (concat!("/map/", $name), $kind, include_str!(concat!("page/", $name)))
    };
}

/// Each file's path, type and text.
const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    page_file!("icon.svg", "image/svg+xml"),
    page_file!("layout.css", STYLE),
    page_file!("overlays.css", STYLE),
    page_file!("panels.css", STYLE),
    page_file!("style.css", STYLE),
    page_file!("api.js", SCRIPT),
    page_file!("camera.js", SCRIPT),
    page_file!("charts.js", SCRIPT),
    page_file!("dom.js", SCRIPT),
    page_file!("entities.js", SCRIPT),
    page_file!("fields.js", SCRIPT),
    page_file!("find.js", SCRIPT),
    page_file!("format.js", SCRIPT),
    page_file!("gestures.js", SCRIPT),
    page_file!("inspector.js", SCRIPT),
    page_file!("kick.js", SCRIPT),
    page_file!("list.js", SCRIPT),
    page_file!("login.js", SCRIPT),
    page_file!("main.js", SCRIPT),
    page_file!("painter.js", SCRIPT),
    page_file!("palette.js", SCRIPT),
    page_file!("panels.js", SCRIPT),
    page_file!("playback.js", SCRIPT),
    page_file!("profiler.js", SCRIPT),
    page_file!("rooms.js", SCRIPT),
    page_file!("scene.js", SCRIPT),
    page_file!("state.js", SCRIPT),
    page_file!("status.js", SCRIPT),
    page_file!("world.js", SCRIPT),
];

/// Returns whether a path is one of the page's files. They need no secret, because they are the same on every server,
/// and a browser cannot send a bearer token when it loads a page.
pub(super) fn is_file(path: &str) -> bool {
    FILES.iter().any(|(own, ..)| *own == path)
}

fn files() -> Router {
    FILES.iter().fold(Router::new(), |router, &(path, kind, text)| {
        let headers = [(header::CONTENT_TYPE, kind), (header::CONTENT_SECURITY_POLICY, POLICY)];
        router.route(path, get(async move || (headers, text)))
    })
}
