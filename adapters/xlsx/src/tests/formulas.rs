//! What writes do to formulas and their stored results.

use super::*;
use crate::formula;

#[test]
fn only_references_are_taken_for_references() {
    for (text, copied) in [
        ("A1+$B$2+c$3+$D4", "B2+$B$2+D$3+$D5"),
        ("SUM(A1:B2,C:C,3:4)", "SUM(B2:C3,D:D,4:5)"),
        ("LOG10(A1)&\"A1 \"\" B2\"&1E5&2.5E+10", "LOG10(B2)&\"A1 \"\" B2\"&1E5&2.5E+10"),
        ("'It''s A1'!A1+Q1!B2+[1]Über!A1", "'It''s A1'!B2+Q1!C3+[1]Über!B2"),
        (
            "T1[[#This Row],[A1'] B2]]+Tax2024x+#REF!+A1",
            "T1[[#This Row],[A1'] B2]]+Tax2024x+#REF!+B2",
        ),
        ("A1:INDEX(B:B,2)+Jan:Dec!A1", "B2:INDEX(C:C,2)+Jan:Dec!B2"),
    ] {
        assert_eq!(formula::copied(text, 1, 1), copied);
    }
    let mut rng = fastrand::Rng::with_seed(3);
    let signs: Vec<char> = "A1$:!'\"[]#(é ".chars().collect();
    for _ in 0..20_000 {
        let text: String = (0..rng.usize(..10)).map(|_| rng.choice(&signs).unwrap()).collect();
        assert_eq!(formula::copied(&text, 0, 0), text);
    }
}

#[test]
fn an_edit_drops_the_results_that_read_it_and_overwrites_no_formula() {
    let rows = ["|7", "id|a|b|c|d", "1|5|=B3*$B$1|=C3+1|=A3", "2|6|=B4*$B$1|8|=MAX(B:B)"];
    let mut folder = Folder::of(&rows);
    let tokens = [folder.update("1", &[("a", "50")]), folder.update("1", &[("c", "0")])];
    folder.settle(&tokens[0]).unwrap();
    assert_says(folder.settle(&tokens[1]), "row 3 has a formula in this column");
    assert_eq!(
        folder.formulas(),
        ["C3=B3*$B$1!", "D3=C3+1!", "E3=A3", "C4=B4*$B$1", "E4=MAX(B:B)!"]
    );
    assert_says(folder.part("xl/workbook.xml"), "</sheets><calcPr fullCalcOnLoad");
}

#[test]
fn shared_formulas_running_totals_and_sums_follow_their_rows() {
    let rows = [
        "id|n|sum",
        "1|1|<c><f t='shared' si='0' ref='C2:C4'>SUM(B$2:B2)/SUM($B$2:$B$4)</f><v>1</v></c>",
        "2|2|<c><f t='shared' si='0'/><v>3</v></c>",
        "3|3|<c><f t='shared' si='0'/><v>6</v></c>",
        "|=SUM(B2:B4)",
    ];
    let mut folder = Folder::with(&sheet(&rows, ""), &[("xl/calcChain.xml", "<calcChain/>")]);
    let tokens = [folder.delete("1"), folder.create(&[("n", "4")]), folder.create(&[("n", "5")])];
    folder.settle_all(&tokens);
    let running = |row| format!("C{row}=SUM(B$2:B{row})/SUM($B$2:$B$5)!");
    let expected: Vec<_> = (2..=5).map(running).chain(["B6=SUM(B2:B5)!".into()]).collect();
    assert_eq!(folder.formulas(), expected);
    assert_eq!(folder.table(), ["2|2", "3|3", "4|4", "5|5"]);
    assert_eq!(folder.part("xl/calcChain.xml"), None);
    assert!(!folder.part("xl/_rels/workbook.xml.rels").unwrap().contains("calcChain"));
}

#[test]
fn a_row_that_a_formula_needs_is_emptied_and_stays() {
    let mut folder = Folder::of(&["id|n|balance", "1|1|=B2", "2|2|=C2+B3", "3|3|=C3+B4"]);
    let tokens = [folder.delete("2"), folder.delete("3"), folder.create(&[("n", "4")])];
    folder.settle_all(&tokens);
    assert_eq!(folder.formulas(), ["C2=B2", "C3=C2+B3!", "C4=C3+B4!"]);
    assert_eq!(folder.table(), ["1|1|99", "4|4"]);
}

#[test]
fn what_an_array_formula_fills_and_a_computed_key_are_not_written() {
    let array = "1|<c><f t='array' ref='B2:B3'>A2:A3*2</f><v>2</v></c>";
    let mut folder = Folder::of(&["id|a", array, "2|4", "3|x"]);
    let tokens = [folder.update("2", &[("a", "5")]), folder.delete("2")];
    assert_says(folder.settle(&tokens[0]), "has a formula");
    assert_says(folder.settle(&tokens[1]), "array formula");

    let mut folder = Folder::of(&["id|a", "=ROW()|x"]);
    let token = folder.update("99", &[("a", "y")]);
    assert_says(folder.settle(&token), "formula for its key");
}

#[test]
fn newer_rules_follow_their_rows_and_a_muted_warning_keeps_none() {
    let tail = |ids: &str, notes: &str| {
        format!(
            "<ignoredErrors><ignoredError sqref=\"A2\"/></ignoredErrors><extLst><x14:dataValidation>\
             <x14:formula1><xm:f>t!{ids}</xm:f></x14:formula1><xm:sqref>{notes}</xm:sqref>\
             </x14:dataValidation></extLst>"
        )
    };
    let mut folder =
        Folder::with(&sheet(&["id|a", "1|x", "2|y", "3|z"], &tail("$A$2:$A$4", "B2 B4")), &[]);
    let token = folder.delete("1");
    folder.settle(&token).unwrap();
    let xml = folder.part("xl/sheet.xml").unwrap();
    assert!(xml.contains(&tail("$A$2:$A$3", "B3")), "{xml}");
}

#[test]
fn a_sum_takes_in_the_records_that_follow_the_last_deleted_one() {
    let mut folder = Folder::of(&["id|a|b", "1|1|1", "2|2|2", "Gesamt|=SUM(B2:B3)|=SUM(B2:C3)"]);
    let tokens = [folder.delete("1"), folder.delete("2")];
    folder.settle_all(&tokens);
    folder.next_cycle(false);
    let tokens = [folder.create(&[("id", "5"), ("a", "7")]), folder.create(&[("id", "6")])];
    folder.settle_all(&tokens);
    assert_eq!(folder.formulas(), ["B5=SUM(B2:B4)!", "C5=SUM(B2:C4)!"]);
    assert_eq!(folder.table(), ["5|7|", "6||"]);
}

#[test]
fn giving_a_key_drops_only_the_results_that_depend_on_keys() {
    let mut folder = Folder::of(&[
        "id|n|balance|count|more",
        "1|1|=SUM(B$2:B2)|=COUNT(A:A)|=SUM(D2:D3)",
        "|2|=SUM(B$2:B3)|=COUNT(A:A)|=SUM(D2:D3)",
    ]);
    assert_eq!(folder.table(), ["1|1|99", "2|2|99"]);
}
