//! The `xlsx` adapter, on workbooks that openpyxl and XlsxWriter write and openpyxl reads back.

use std::ops::Deref;

use esa_servers::Openpyxl;

use crate::harness::Project;

const FILE: &str = "data/book.xlsx";
const BOTH: &str = "direction = \"both\"\ndeletes = \"propagate\"";
const PEOPLE: &str =
    r#"[["id", "name", "note"], [1, "One", "a"], [2, "Two", None], [3, "Three", "c"]]"#;

/// The sheet `people` of one workbook, mapped to the table of that name.
struct Book {
    project: Project,
    python: Openpyxl,
}

impl Deref for Book {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Book {
    fn without_file(settings: &str) -> Option<Book> {
        let project =
            Project::new(&crate::harness::csv_system("data", settings).replace("csv", "xlsx"));
        std::fs::create_dir(project.path("data")).unwrap();
        Some(Book { project, python: esa_servers::openpyxl()? })
    }

    fn new(settings: &str, rows: &str) -> Option<Book> {
        let book = Book::without_file(settings)?;
        book.python.create(&book.path(FILE), "people", rows).unwrap();
        Some(book)
    }

    #[track_caller]
    fn script(&self, script: &str) -> String {
        self.python.run(&self.path("."), script).unwrap()
    }

    #[track_caller]
    fn change(&self, script: &str) {
        self.python.edit(&self.path(FILE), "people", script).unwrap();
    }

    #[track_caller]
    fn look(&self, script: &str) -> Vec<String> {
        let printed = self.python.inspect(&self.path(FILE), "people", script).unwrap();
        printed.lines().map(str::to_owned).collect()
    }

    #[track_caller]
    fn sheet(&self) -> Vec<String> {
        self.python.rows(&self.path(FILE), "people").unwrap()
    }

    fn bytes(&self) -> Vec<u8> {
        std::fs::read(self.path(FILE)).unwrap()
    }
}

#[test]
fn both_sides_create_edit_and_delete() {
    let Some(book) = Book::new(BOTH, PEOPLE) else { return };
    assert_eq!(book.sync(), "pulled.created=3");
    book.change("sheet['B2'] = 'Uno'\nsheet.delete_rows(3)\nsheet.append([None, 'Four', 'd'])");
    book.execute(
        "UPDATE people SET note = 'A' WHERE id = '1'; DELETE FROM people WHERE id = '3';
         INSERT INTO people (name) VALUES ('Five')",
    );
    assert_eq!(
        book.sync(),
        "pulled.created=1 pulled.updated=1 pulled.deleted=1 pushed.created=1 pushed.updated=1 \
         pushed.deleted=1"
    );
    assert_eq!(book.sheet(), ["id|name|note", "1|Uno|A", "4|Four|d", "5|Five|"]);
    let table = book.rows("SELECT id, name, note FROM people ORDER BY id");
    assert_eq!(table, ["1|Uno|A", "4|Four|d", "5|Five|NULL"]);
    let before = book.bytes();
    assert_eq!(book.sync(), "");
    assert_eq!(book.bytes(), before);
}

#[test]
fn it_conforms_on_a_workbook_of_typed_cells() {
    let rows = r#"[["id", "sum", "born", "name"], [1, 2.5, datetime.date(2001, 2, 3), "One"]]"#;
    let Some(book) = Book::new(BOTH, rows) else { return };
    let before = book.sheet();
    book.esa("conform --system data --write").exits(0).says("ok    people/values-survive");
    assert_eq!(book.sheet(), before);
}

#[test]
fn init_finds_the_sheets_their_keys_and_their_types() {
    let Some(book) = Book::without_file("") else { return };
    std::fs::remove_file(book.path("esa.toml")).unwrap();
    let rows = r#"[["Stock, May"], [], ["SKU", "Count", "Checked", "Sold"],
        ["A-1", 3, datetime.date(2023, 3, 15), True], ["A-2", 4, None, False]]"#;
    book.python.create(&book.path("stock.xlsx"), "In Stock", rows).unwrap();
    book.write("~$other.xlsx", "a lock");
    book.esa("init xlsx --yes").exits(0).says("syncs with the table in_stock");
    assert_eq!(book.sync(), "pulled.created=2");
    let table = book.rows("SELECT sku, count, typeof(count), checked, sold FROM in_stock");
    assert_eq!(table, ["A-1|3|integer|2023-03-15|1", "A-2|4|integer|NULL|0"]);
    book.execute(
        "INSERT INTO in_stock (sku, count, checked, sold) VALUES ('B', 5, '2024-01-02', 1)",
    );
    assert_eq!(book.sync(), "pushed.created=1");
    let last = "print(repr([cell.value for cell in sheet[6]]))";
    let printed = book.python.inspect(&book.path("stock.xlsx"), "In Stock", last).unwrap();
    assert_eq!(printed.trim(), "['B', 5, datetime.datetime(2024, 1, 2, 0, 0), True]");
}

#[test]
fn the_manuals_configuration_syncs() {
    let Some(book) = Book::new("", r#"[["id", "visits", "born"], [1, 2, None]]"#) else { return };
    let manual = include_str!("../../../docs/adapters/xlsx.md");
    book.write("esa.toml", manual.split("```toml").nth(1).unwrap().split("```").next().unwrap());
    assert_eq!(book.sync(), "pulled.created=1");
}

#[test]
fn dates_follow_the_workbooks_epoch() {
    for (is_1904, day, serial) in
        [("False", "2023-03-15", "45351"), ("True", "2027-03-16", "43889")]
    {
        let Some(book) = Book::without_file(&format!("{BOTH}\ntypes.day = \"date\"")) else {
            return;
        };
        book.script(&format!(
            "book = xlsxwriter.Workbook('{FILE}', {{'date_1904': {is_1904}}})
sheet = book.add_worksheet('people')
sheet.write_row(0, 0, ['id', 'day'])
sheet.write(1, 0, 1)
sheet.write(1, 1, 45000, book.add_format({{'num_format': 14}}))
book.close()"
        ));
        book.sync();
        assert_eq!(book.rows("SELECT day FROM people"), [day]);
        book.execute("UPDATE people SET day = '2024-02-29'");
        assert_eq!(book.sync(), "pushed.updated=1");
        assert_eq!(book.sheet()[1], "1|2024-02-29 00:00:00");
        let xml = book
            .script(&format!("print(zipfile.ZipFile('{FILE}').read('xl/worksheets/sheet1.xml'))"));
        assert!(xml.contains(&format!("<v>{serial}</v>")), "{xml}");
    }
}

#[test]
fn texts_stay_texts_and_numbers_keep_their_digits() {
    let settings = format!("{BOTH}\ntypes.sum = \"decimal\"");
    let rows = r#"[["id", "sum", "note"], ["00420", 1.1, "NULL"], [420, 2, ""]]
        + [[n, n, None] for n in range(1000, 3000)] + [[7, "12345678901234567.0000000001", "x"]]"#;
    let Some(book) = Book::new(&settings, &format!("({rows})")) else { return };
    assert_eq!(book.sync(), "pulled.created=2003");
    let some = "SELECT id, sum, note, note IS NULL FROM people WHERE id IN ('00420', '420', '7') ORDER BY id";
    let expected = ["00420|1.1|NULL|0", "420|2|NULL|1", "7|12345678901234567.0000000001|x|0"];
    assert_eq!(book.rows(some), expected);

    book.execute(
        "UPDATE people SET note = '=1+1', sum = '0.12345678901234567891' WHERE id = '00420';
         UPDATE people SET note = '', sum = '12.50' WHERE id = '420'",
    );
    assert_eq!(book.sync(), "pushed.updated=2");
    let cells = book.look("for row in (2, 3): print([(c.value, c.data_type) for c in sheet[row]])");
    assert_eq!(
        cells,
        [
            "[('00420', 's'), ('0.12345678901234567891', 's'), ('=1+1', 's')]",
            "[(420, 'n'), (12.5, 'n'), (None, 'inlineStr')]",
        ]
    );
    assert_eq!(book.sync_with("--full"), "");
}

#[test]
fn twin_headers_and_a_renamed_column_stop_the_run() {
    let Some(book) = Book::new(BOTH, PEOPLE) else { return };
    book.sync();
    book.execute("UPDATE people SET note = 'queued' WHERE id = '1'");
    for (name, complaint) in [("Name", "\"name\" and column 3 \"Name\""), ("remark", "`note`")] {
        book.change(&format!("sheet['C1'] = '{name}'"));
        let before = book.bytes();
        assert_ne!(book.esa("sync").says(complaint).code, 0);
        assert_eq!(book.bytes(), before);
    }
    assert_eq!(book.rows("SELECT note FROM people ORDER BY id"), ["queued", "NULL", "c"]);
}

#[test]
fn twin_keys_and_error_cells_are_reported_and_the_rest_syncs() {
    let rows = r##"[["id", "name"], [7, "red"], [7, "blue"], [8, "x"], [8, "x"], [9, "#N/A"]]"##;
    let Some(book) = Book::new(BOTH, rows) else { return };
    assert!(book.sync().ends_with("failed=2"));
    book.esa("failures").says("cell B6 holds the error \"#N/A\"");
    assert_eq!(book.rows("SELECT id, name FROM people WHERE id <> '7'"), ["8|x"]);
    assert!(book.sync().ends_with("failed=2"));
}

#[test]
fn an_emptied_sheet_and_damaged_codes_wait_for_a_decision() {
    let rows = r#"[["id", "zip", "card"]] + [[n, "00420", "1234567890123456"] for n in range(20)]"#;
    let Some(book) = Book::new(BOTH, rows) else { return };
    book.sync();
    book.change("sheet['B2'] = 420\nsheet['C3'] = 1.23e15\nsheet['C4'] = 1234567890123450");
    assert_eq!(book.sync(), "conflicts=3");
    book.esa("conflicts resolve --all --keep local");
    assert_eq!(book.sync(), "pushed.updated=3");
    book.change("sheet.delete_rows(2, 20)");
    assert_eq!(book.sync(), "held_deletes=20");
    assert_eq!(book.rows("SELECT DISTINCT zip, card FROM people"), ["00420|1234567890123456"]);
}

#[test]
fn an_open_workbook_is_written_once_it_is_closed() {
    let Some(book) = Book::new(BOTH, PEOPLE) else { return };
    book.sync();
    book.execute("UPDATE people SET name = 'Uno' WHERE id = '1'");
    book.write("data/~$book.xlsx", "a lock");
    assert_eq!(book.sync(), "failed=1");
    book.esa("failures").says("is open in a spreadsheet");
    book.change("sheet['C2'] = 'saved meanwhile'");
    std::fs::remove_file(book.path("data/~$book.xlsx")).unwrap();
    assert_eq!(book.sync(), "pulled.updated=1 pushed.updated=1");
    assert_eq!(book.sheet()[1], "1|Uno|saved meanwhile");
}

#[test]
fn a_workbook_that_cannot_be_read_is_named_with_the_remedy() {
    let Some(book) = Book::without_file(BOTH) else { return };
    book.write(FILE, b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1");
    book.esa("sync").says("book.xlsx is encrypted, or is in the old .xls format");
    book.write(FILE, "id,name\n1,One\n");
    book.esa("sync").says("book.xlsx is damaged, or is no workbook");
    book.script(&format!(
        "with zipfile.ZipFile('{FILE}', 'w', zipfile.ZIP_DEFLATED) as z: z.writestr('a', b' ' * 60_000_000)"
    ));
    book.esa("sync").says("times its size");
}

#[test]
fn a_record_that_gets_a_sum_is_not_deleted() {
    let rows = r#"[["id", "n"], [1, 10], [2, 20], [3, 5], ["X4", 1]]"#;
    let Some(book) = Book::new(BOTH, rows) else { return };
    book.sync();
    book.change("sheet['B4'] = '=AVERAGE(B2:B3)'\nsheet['B5'] = '=SUM(B2:B4)'");
    assert_eq!(book.sync(), "failed=1");
    book.esa("failures").says("row 5 has the key \"X4\", but looks like a total");
    assert_eq!(book.rows("SELECT id FROM people ORDER BY id"), ["1", "2", "3", "X4"]);
}

/// A table with a computed column and totals, and all that can refer to its rows.
const RICH: &str = "book = xlsxwriter.Workbook('data/book.xlsx')
sheet, other = book.add_worksheet('people'), book.add_worksheet('Sum Up')
money = book.add_format({'num_format': '#,##0.00 \"€\"', 'bold': True})
sheet.merge_range('A1:D1', 'Orders', money)
sheet.add_table('A2:D7', {'name': 'Orders', 'total_row': True, 'columns': [
    {'header': 'id', 'total_string': 'Total'}, {'header': 'name'},
    {'header': 'price', 'total_function': 'sum'}, {'header': 'twice'}]})
for n in range(1, 5):
    sheet.write_row(n + 1, 0, [n, f'Item {n}'])
    sheet.write(n + 1, 2, n * 10, money)
    sheet.write_formula(n + 1, 3, f'=C{n + 2}*2', None, n * 20)
sheet.set_row(4, None, None, {'hidden': True})
sheet.write_url('B3', 'https://example.com/', None, 'Item 1')
sheet.write_comment('B6', 'on four')
sheet.data_validation('C3:C6', {'validate': 'decimal', 'criteria': '>', 'value': 0})
sheet.conditional_format('A3:D6', {'type': 'formula', 'criteria': '=$C3>25', 'format': money})
book.define_name('Prices', '=people!$C$3:$C$6')
other.write_formula('A1', '=SUM(people!C3:C6)', None, 100)
other.write_formula('A2', '=people!B6', None, 'Item 4')
other.write_formula('A3', '=1+1', None, 2)
chart = book.add_chart({'type': 'bar'})
chart.add_series({'values': '=people!$C$3:$C$6'})
other.insert_chart('C1', chart)
book.close()";

#[test]
fn all_that_refers_to_rows_follows_them() {
    let Some(book) = Book::without_file(BOTH) else { return };
    book.script(RICH);
    assert_eq!(book.sync(), "pulled.created=4");
    book.execute(
        "DELETE FROM people WHERE id = '1'; UPDATE people SET price = '25.5' WHERE id = '2';
         INSERT INTO people (name, price) VALUES ('Item 5', '50'), ('Item 6', '60')",
    );
    assert_eq!(book.sync(), "pushed.created=2 pushed.updated=1 pushed.deleted=1");
    assert_eq!(
        book.sheet()[2..],
        [
            "2|Item 2|25.5|=C3*2",
            "3|Item 3|30|=C4*2",
            "4|Item 4|40|=C5*2",
            "5|Item 5|50|=C6*2",
            "6|Item 6|60|=C7*2",
            "Total||=SUBTOTAL(109,[price])|",
        ]
    );
    let found = book.look(&format!(
        "table = sheet.tables['Orders']
print(table.ref, table.autoFilter.ref, sheet.merged_cells, sheet.data_validations.dataValidation[0].sqref)
print([(str(one.sqref), one.rules[0].formula) for one in sheet.conditional_formatting])
print(sheet['B5'].comment.text, sheet['B3'].hyperlink, sheet.row_dimensions[4].hidden)
print(sheet['C7'].number_format, sheet['C7'].font.b, book.defined_names['Prices'].value)
print([row[0] for row in book['Sum Up'].values], book['Sum Up']._charts[0].series[0].val.numRef.f)
results = openpyxl.load_workbook({:?}, data_only=True)
print([row[0] for row in results['Sum Up'].values], [c.value for c in results['people']['D'][2:]])",
        book.path(FILE)
    ));
    assert_eq!(
        found,
        [
            "A2:D8 A2:D7 A1:D1 C3:C7",
            "[('A3:D7', ['$C3>25'])]",
            "on four None True",
            "#,##0.00 \"€\" True people!$C$3:$C$7",
            "['=SUM(people!C3:C7)', '=people!B5', '=1+1'] people!$C$3:$C$7",
            "[None, None, 2] [None, 60, 80, None, None, None]",
        ]
    );
    book.esa("sync").exits(0).says("results are not stored, first in D3");

    // A formula and a comment need this row, so it is emptied and stays.
    book.execute("DELETE FROM people WHERE id = '4'");
    assert_eq!(book.sync(), "pushed.deleted=1");
    assert_eq!(book.sheet()[4..6], ["|||=C5*2", "5|Item 5|50|=C6*2"]);
    assert_eq!(book.sync_with("--full"), "");
}
