//! Workbooks written as the format's specification has them.

use std::io::{Cursor, Write};

use zip::{ZipWriter, write::SimpleFileOptions};

/// Each sheet's attributes, such as its name, and its content.
pub fn workbook(sheets: &[(&str, &str)]) -> Vec<u8> {
    const RELATIONS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let each = |part: &dyn Fn(usize) -> String| (0..sheets.len()).map(part).collect::<String>();
    let list = each(&|at| format!(r#"<sheet {} r:id="r{at}"/>"#, sheets[at].0));
    let links = each(&|at| {
        format!(
            r#"<Relationship Id="r{at}" Type="{RELATIONS}/worksheet" Target="worksheets/{at}.xml"/>"#
        )
    });
    let root = format!(
        r#"<Relationship Id="r" Type="{RELATIONS}/officeDocument" Target="xl/workbook.xml"/>"#
    );
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, tag: &str, content: &str| {
        zip.start_file(name, SimpleFileOptions::default().compression_level(Some(1))).unwrap();
        write!(zip, r#"<{tag} xmlns:r="{RELATIONS}">{content}</{tag}>"#).unwrap();
    };
    add("_rels/.rels", "Relationships", &root);
    add("xl/workbook.xml", "workbook", &format!("<sheets>{list}</sheets>"));
    add("xl/_rels/workbook.xml.rels", "Relationships", &links);
    for (at, (_, content)) in sheets.iter().enumerate() {
        add(&format!("xl/worksheets/{at}.xml"), "worksheet", content);
    }
    zip.finish().unwrap().into_inner()
}

/// A sheet's content from cells such as `A1=id`. One that starts `==` is a formula with no value.
pub fn cells(cells: &[&str]) -> String {
    let cell = |cell: &&str| match cell.split_once('=').unwrap() {
        (place, value) if value.starts_with('=') => {
            format!(r#"<c r="{place}"><f>{}</f></c>"#, &value[1..])
        }
        (place, value) if value.parse::<f64>().is_ok() => {
            format!(r#"<c r="{place}"><v>{value}</v></c>"#)
        }
        (place, value) => format!(r#"<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>"#),
    };
    format!("<sheetData><row>{}</row></sheetData>", cells.iter().map(cell).collect::<String>())
}
