//! Prints a row: one line for each runner.

use crate::rounds::Series;
use crate::rows::Row;

pub fn print(row: &Row, all: &[Series]) {
    let base = &all[0];
    for series in all {
        let (value, units) = (median(series, 0), series.samples[0].iter().map(|it| it.1));
        let mut cells: Vec<String> = (units.enumerate())
            .map(|(figure, unit)| format!("{:9.2} {unit}", median(series, figure)))
            .collect();
        if all.len() > 1 {
            cells.push(format!(
                "{:6.2}x {}",
                value / median(base, 0),
                base.runner.name()
            ));
        }
        if row.measure.counts_operations() {
            let each = |milliseconds| milliseconds * 1000.0 / f64::from(row.size());
            cells.push(format!("{:8.1} µs each", each(value)));
            if all.len() > 1 {
                cells.push(format!("{:8.1} µs added", each(value - median(base, 0))));
            }
        }
        let values = sorted(series, 0);
        let (least, most) = (values[0], values[values.len() - 1]);
        cells.push(format!("({least:.2} to {most:.2}, n={})", values.len()));
        println!("  {:10} {}", series.runner.name(), cells.join("  "));
    }
}

fn median(series: &Series, figure: usize) -> f64 {
    let values = sorted(series, figure);
    values[values.len() / 2].midpoint(values[(values.len() - 1) / 2])
}

fn sorted(series: &Series, figure: usize) -> Vec<f64> {
    let mut values: Vec<f64> = series.samples.iter().map(|it| it[figure].0).collect();
    values.sort_by(f64::total_cmp);
    values
}
