//! Schemas, apps and the command line.

use std::process::ExitCode;
use std::sync::Arc;

use roomcast::cli::Cli;
use roomcast::metrics::Metrics as NativeMetrics;
use roomcast::schema::{Definition, Error, Mistake, Outputs};
use roomcast::{App as NativeApp, Schema as NativeSchema};

use crate::callbacks::Managed;
use crate::game::ManagedGame;
use crate::types::Bytes;
use crate::{bots, reply};

/// Reads a schema. It is never freed. Returns null after an error.
#[unsafe(no_mangle)]
pub extern "C" fn rc_schema_new(file_name: Bytes, xml: Bytes) -> *const NativeSchema {
    let schema =
        reply::or_panic(|| Definition::parse(&*file_name.text(), xml.get()).map(|read| read.schema()));
    schema.map_or(std::ptr::null(), |schema| Box::leak(Box::new(schema)))
}

/// Creates an app, which takes over the handle of the C# app.
#[unsafe(no_mangle)]
pub extern "C" fn rc_app_new(schema: &NativeSchema, app: isize) -> Box<NativeApp> {
    let app = Arc::new(Managed(app));
    Box::new(NativeApp::new(*schema, move |room| ManagedGame::open(&app, room)))
}

/// Runs the command line, and returns the exit status. Each argument ends with a zero byte, and the first is the
/// program's name. It takes over the handle `bot` of the function that creates a bot, which is zero if the game has none.
#[unsafe(no_mangle)]
pub extern "C" fn rc_app_run(
    app: Box<NativeApp>,
    metrics: &NativeMetrics,
    bot: isize,
    version: Bytes,
    arguments: Bytes,
) -> u8 {
    let arguments: &'static str = arguments.text().into_owned().leak();
    let arguments = arguments.split_terminator('\0');
    let cli = Cli::new(*app)
        .metrics(metrics.clone())
        .version(arguments.clone().next().unwrap_or_default(), version.text().into_owned().leak());
    let cli = if bot == 0 { cli } else { cli.bot_factory(bots::factory(Managed(bot))) };
    let exit = reply::or_panic(|| Ok::<_, Error>(cli.main_with(arguments)));
    (0..=u8::MAX).find(|&status| Some(ExitCode::from(status)) == exit).unwrap_or(101)
}

/// Generates C# for a build. An empty path or namespace is left out. The reply holds the errors or the warnings, one
/// on each line, in the form that MSBuild and editors recognise.
#[unsafe(no_mangle)]
pub extern "C" fn rc_generate(schema: Bytes, shared: Bytes, server: Bytes, namespace: Bytes) -> bool {
    let lines = |severity: &str, mistakes: &[Mistake]| -> String {
        let line = |Mistake { path, line, column, message, .. }: &Mistake| {
            format!("{}({line},{column}): {severity} ROOMCAST: {message}\n", path.display())
        };
        mistakes.iter().map(line).collect()
    };
    let mut outputs = Outputs::new().csharp(&*shared.text());
    if !server.get().is_empty() {
        outputs = outputs.csharp_server(&*server.text());
    }
    if !namespace.get().is_empty() {
        outputs = outputs.namespace(namespace.text());
    }
    let warnings = reply::or_panic(|| {
        let generated = Definition::load(&*schema.text()).and_then(|definition| {
            definition.write(&outputs).map(|_| lines("warning", definition.warnings()))
        });
        generated.map_err(|error| match error {
            Error::Mistakes(mistakes) => lines("error", &mistakes),
            _ => format!("{}: error ROOMCAST: {error}\n", schema.text()),
        })
    });
    warnings.map(|warnings| reply::rc_set_reply(Bytes::new(warnings.as_bytes()))).is_some()
}
