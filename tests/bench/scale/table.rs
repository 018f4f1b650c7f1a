//! Figures beside their targets, as Markdown.

#[derive(Default)]
pub struct Table {
    /// Goes into the next row only.
    work: String,
    rows: Vec<[String; 5]>,
}

impl Table {
    pub fn work(&mut self, name: String) {
        eprintln!("{name}");
        self.work = name;
    }

    pub fn figure(&mut self, name: &str, measured: f64, at_most: Option<f64>) {
        let decimals = match measured {
            _ if measured.fract() == 0.0 || measured >= 100.0 => 0,
            10.0.. => 1,
            _ => 2,
        };
        let shown = format!("{measured:.decimals$}");
        // A run takes minutes, so each figure is told as it comes.
        eprintln!("  {name}: {shown}");
        let target = at_most.map(|most| most.to_string()).unwrap_or_default();
        let verdict = at_most.map_or("", |most| if measured <= most { "yes" } else { "NO" });
        self.rows.push([
            std::mem::take(&mut self.work),
            name.into(),
            shown,
            target,
            verdict.into(),
        ]);
    }

    pub fn print(&self) {
        println!("\n| Work | Figure | Measured | At most | Met |\n|---|---|---|---|---|");
        for row in &self.rows {
            println!("| {} |", row.join(" | "));
        }
    }
}
