//! `rackwright describe`.

use anyhow::Result;

use crate::client::{Connection, Selection};
use crate::{kinds, output};

#[derive(clap::Args)]
pub struct Describe {
    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    connection: Connection,
}

impl Describe {
    pub async fn run(self) -> Result<()> {
        let subject = self.selection.resolve()?;
        let server = self.connection.open()?;
        let subject = subject.located(&server).await?;
        let (mut items, missing) = subject.fetch(&server).await?;
        if subject.kind == &kinds::HOST && !items.is_empty() {
            items = kinds::with_firmware(&server, items).await;
        }
        let sheets: Vec<_> =
            items.iter().map(|item| kinds::describe(&**item)).collect::<Result<_>>()?;
        if !sheets.is_empty() {
            output::print(sheets.join("\n\n\n"))?;
        } else if missing.is_empty() {
            output::note(subject.none_found());
        }
        missing.into_result()
    }
}
