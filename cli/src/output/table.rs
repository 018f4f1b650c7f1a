//! Aligned text, in kubectl's manner.

use std::fmt::Display;

use serde_json::Value;

use super::one_line;

const GAP: usize = 3;
const LABEL_WIDTH: usize = 24;

/// Remembers its widths, so that the rows which a watch adds line up with the earlier ones.
#[derive(Default)]
pub struct Table {
    widths: Vec<usize>,
}

impl Table {
    pub fn lines(&mut self, rows: impl IntoIterator<Item = Vec<String>>) -> Vec<String> {
        let rows: Vec<Vec<String>> =
            rows.into_iter().map(|row| row.iter().map(|cell| one_line(cell)).collect()).collect();
        for row in &rows {
            self.make_room(row);
        }
        rows.iter().map(|row| self.line(row)).collect()
    }

    /// Widens the columns to fit `row`, and tells whether that moved any.
    pub fn make_room(&mut self, row: &[String]) -> bool {
        let before = self.widths.clone();
        self.widths.resize(before.len().max(row.len()), 0);
        for (width, cell) in self.widths.iter_mut().zip(row) {
            *width = one_line(cell).chars().count().max(*width);
        }
        before.iter().zip(&self.widths).rev().skip(1).any(|(before, now)| before != now)
    }

    fn line(&self, row: &[String]) -> String {
        let padded = row.iter().zip(&self.widths).map(|(cell, width)| pad(cell, width + GAP));
        padded.collect::<String>().trim_end().to_owned()
    }
}

/// `format!` panics on a width over 65,535.
fn pad(text: &str, width: usize) -> String {
    text.to_owned() + &" ".repeat(width.saturating_sub(text.chars().count()))
}

/// Labelled values under headings, as `describe` shows them. Whatever is empty is left out.
#[derive(Default)]
pub struct Sheet {
    lines: Vec<String>,
    indent: usize,
}

impl Sheet {
    pub fn field(&mut self, label: &str, value: impl Display) -> &mut Self {
        let value = value.to_string();
        if !value.trim().is_empty() {
            let label = pad(&format!("{label}: "), LABEL_WIDTH.saturating_sub(self.indent));
            self.line(&(label + value.trim()));
        }
        self
    }

    pub fn section(&mut self, heading: &str, fill: impl FnOnce(&mut Self)) -> &mut Self {
        let mut inner = Self { lines: Vec::new(), indent: self.indent + 2 };
        fill(&mut inner);
        if !inner.lines.is_empty() {
            self.line(&format!("{heading}:"));
            self.lines.append(&mut inner.lines);
        }
        self
    }

    pub fn table<const N: usize>(
        &mut self,
        heading: &str,
        columns: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> &mut Self {
        let rows = [columns.map(String::from)].into_iter().chain(rows).map(Vec::from);
        let lines = Table::default().lines(rows);
        if lines.len() > 1 {
            self.section(heading, |sheet| lines.iter().for_each(|line| sheet.line(line)));
        }
        self
    }

    pub fn list(&mut self, heading: &str, items: &[String]) -> &mut Self {
        self.section(heading, |sheet| items.iter().for_each(|item| sheet.line(item)))
    }

    /// Any JSON value, with a section for each object and list.
    pub fn tree(&mut self, label: &str, value: &Value) -> &mut Self {
        match value {
            Value::Null => self,
            Value::String(text) => self.field(label, text),
            Value::Bool(_) | Value::Number(_) => self.field(label, value),
            Value::Object(fields) => self.section(label, |sheet| {
                for (name, value) in fields {
                    sheet.tree(name, value);
                }
            }),
            Value::Array(items) => self.section(label, |sheet| {
                for (index, value) in items.iter().enumerate() {
                    sheet.tree(&format!("[{index}]"), value);
                }
            }),
        }
    }

    pub fn text(&self) -> String {
        self.lines.join("\n")
    }

    fn line(&mut self, text: &str) {
        self.lines.push(" ".repeat(self.indent) + &one_line(text));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn later_rows_line_up_with_earlier_ones() {
        let row = |cells: [&str; 2]| cells.map(String::from).to_vec();
        let mut table = Table::default();
        let first = table.lines([row(["NAME", "STATE"]), row(["node-10", ""])]);
        assert_eq!(first, ["NAME      STATE", "node-10"]);
        assert_eq!(table.lines([row(["n1", "a\nb"])]), [r"n1        a\u000ab"]);
    }

    #[test]
    fn a_sheet_leaves_out_what_is_empty() {
        let mut sheet = Sheet::default();
        sheet.tree("Spec", &json!({ "online": true, "bmc": { "address": "" }, "image": null }));
        sheet.table("Disks", ["NAME"], []);
        assert_eq!(sheet.text(), "Spec:\n  online:               true");
    }
}
