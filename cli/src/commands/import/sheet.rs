//! Finding the table of servers in a spreadsheet.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use csv::ReaderBuilder;

use super::columns::{Choice, Columns, Field};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How far down the headings are looked for.
const TITLE_ROWS: usize = 50;
const BLANKS: [&str; 7] = ["-", "\u{2013}", "\u{2014}", "n/a", "#n/a", "tbd", "none"];

pub struct Sheet {
    pub columns: Columns,
    pub rows: Vec<Row>,
    /// By line.
    pub notes: Vec<(usize, String)>,
}

pub struct Row {
    pub line: usize,
    /// Only those that are not blank.
    cells: BTreeMap<Field, String>,
    /// Why its cells cannot be trusted.
    damage: Option<&'static str>,
}

impl Row {
    pub fn get(&self, field: Field) -> Result<Option<&str>> {
        if let Some(damage) = self.damage {
            bail!(damage);
        }
        match self.cells.get(&field) {
            Some(cell) if cell.contains(char::REPLACEMENT_CHARACTER) => bail!(
                "the {field} is in another encoding; save the sheet as CSV UTF-8, or give \
                 --encoding, such as windows-1252"
            ),
            Some(cell) if is_rounded_number(cell) => bail!(
                "the spreadsheet has rounded the {field} like a number; format its column as text, \
                 and fill it in again"
            ),
            cell => Ok(cell.map(String::as_str)),
        }
    }
}

impl Sheet {
    pub fn read(text: &str, choices: &[Choice]) -> Result<Self> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        for delimiter in DELIMITERS {
            let mut records = records(&text, delimiter);
            for _ in 0..TITLE_ROWS {
                let Some((line, cells)) = records.next().transpose()? else { break };
                let columns =
                    Columns::of(&cells, choices).with_context(|| format!("line {line}"))?;
                if let Some(columns) = columns {
                    let mut sheet = Self { columns, rows: Vec::new(), notes: Vec::new() };
                    records.try_for_each(|record| record.map(|it| sheet.add(it, &cells)))?;
                    return Ok(sheet);
                }
            }
        }
        bail!(
            "no row has headings such as \"BMC IP\" and \"Password\"; name the column of the BMCs' \
             addresses with --column address=HEADING"
        )
    }

    fn add(&mut self, (line, cells): (usize, Vec<String>), headings: &[String]) {
        if cells == headings || cells.iter().all(String::is_empty) {
            return;
        }
        let filled = self.columns.iter().filter_map(|(field, place)| {
            let cell = cells.get(place).filter(|cell| !cell.is_empty())?;
            let is_blank = BLANKS.contains(&&*cell.to_lowercase());
            // The one field that is a number, which a sheet may write as 12.0.
            let number =
                cell.replace(',', ".").parse::<f64>().ok().filter(|_| field == Field::Unit);
            (!is_blank).then(|| (field, number.map_or(cell.clone(), |number| number.to_string())))
        });
        let mut row = Row { line, cells: filled.collect(), damage: None };
        if cells.iter().skip(headings.len()).any(|cell| !cell.is_empty()) {
            row.damage = Some("the row has more cells than there are headings; quote its commas");
        } else if row.cells.values().any(|cell| cell.contains('\n')) {
            row.damage = Some("a cell has several lines, or a quotation mark that is never closed");
        }
        let is_server = [Field::Address, Field::Password, Field::Mac].map(|it| row.cells.get(&it));
        if is_server == [None; 3] && row.damage.is_none() {
            return self.notes.push((line, "skipped, because it has no BMC address".into()));
        }
        // Merged cells are saved in their first row only.
        for field in [Field::Site, Field::Row, Field::Rack] {
            let above = self.rows.last().and_then(|above| above.cells.get(&field));
            if let (Some(above), None) = (above, row.cells.get(&field)) {
                self.notes.push((line, format!("the {field} {above:?} is taken from above")));
                row.cells.insert(field, above.clone());
            }
        }
        self.rows.push(row);
    }
}

/// Each row's first line, and its cells.
fn records(text: &str, delimiter: u8) -> impl Iterator<Item = Result<(usize, Vec<String>)>> {
    let mut reader = ReaderBuilder::new();
    reader.delimiter(delimiter).has_headers(false).flexible(true);
    reader.from_reader(text.as_bytes()).into_records().map(move |record| {
        let record = record?;
        // A record starts where the last one ended, which is before any empty lines.
        let line = record.position().map_or(0, |start| {
            let rest = text.bytes().skip(start.byte() as usize);
            start.line() as usize + rest.take_while(|byte| *byte == b'\n').count()
        });
        Ok((line, record.iter().map(tidy).collect()))
    })
}

fn tidy(cell: &str) -> String {
    let text = cell.trim_matches(|it: char| it.is_whitespace() || "\u{200b}\u{feff}".contains(it));
    // Exports write ="0012" to keep text from becoming a number, and people type `a, "b"`.
    let guarded =
        text.strip_prefix("=\"").or(text.strip_prefix('"').filter(|_| !cell.starts_with('"')));
    guarded.and_then(|text| text.strip_suffix('"')).unwrap_or(text).into()
}

/// Such as 5.25401E+11.
fn is_rounded_number(cell: &str) -> bool {
    cell.contains("E+") && cell.replace(',', ".").parse::<f64>().is_ok()
}
