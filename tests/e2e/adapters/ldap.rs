//! The `ldap` adapter against OpenLDAP, whose own clients play the remote side.

use esa_servers::PASSWORD;
use esa_servers::slapd::{self, LOGIN, SUFFIX, Slapd, person};

use super::ldap_relay;
use crate::harness::{Project, run};

const PEOPLE: &str = "direction = \"both\"\ndeletes = \"propagate\"\n\
                      fields = { login = \"uid\", name = \"cn\", surname = \"sn\", mail = \"mail\" }";
const LOGINS: &str = "SELECT login FROM people ORDER BY login";

/// A system with more lines, which maps the table `people` with these settings. Its password is in the
/// file `secret`.
pub fn system(name: &str, port: u16, more: &str, people: &str) -> String {
    format!(
        "[systems.{name}]\nadapter = \"ldap\"\nallow.tcp = [{{ address = \"localhost:{port}\" }}]\n\
         params.address = \"localhost:{port}\"\nparams.bind_dn = \"{LOGIN}\"\n\
         params.password = {{ file = \"secret\" }}\n\
         params.structures.people.base = \"ou=people,{SUFFIX}\"\n\
         params.structures.groups.base = \"ou=groups,{SUFFIX}\"\n{more}\n\
         [systems.{name}.tables.people]\n{people}\n"
    )
}

fn project(port: u16, more: &str, people: &str) -> Project {
    let project = Project::new(&system("staff", port, more, people));
    project.write("secret", PASSWORD);
    project
}

fn add_people(server: &Slapd, count: usize) {
    server.change(&(1..=count).map(|n| person(&format!("p{n}"), "")).collect::<String>()).unwrap();
}

pub fn dn(uid: &str) -> String {
    format!("uid={uid},ou=people,{SUFFIX}")
}

pub fn set(server: &Slapd, uid: &str, attribute: &str, value: &str) {
    let change = format!("replace: {attribute}\n{attribute}: {value}");
    server.change(&format!("dn: {}\nchangetype: modify\n{change}\n", dn(uid))).unwrap();
}

pub fn remove(server: &Slapd, uid: &str) {
    server.change(&format!("dn: {}\nchangetype: delete\n", dn(uid))).unwrap();
}

fn add_group(server: &Slapd, name: &str, members: impl IntoIterator<Item = String>) {
    let members: String = members.into_iter().map(|dn| format!("member: {dn}\n")).collect();
    let head = format!("dn: cn={name},ou=groups,{SUFFIX}\nobjectClass: groupOfNames");
    server.change(&format!("{head}\n{members}")).unwrap();
}

/// The sorted values of an attribute, in all entries that pass the filter.
pub fn values(server: &Slapd, filter: &str, attribute: &str) -> Vec<String> {
    let (lines, prefix) = (server.search(filter, attribute).unwrap(), format!("{attribute}: "));
    let values = lines.iter().filter_map(|line| Some(line.strip_prefix(&prefix)?.to_owned()));
    let mut values: Vec<_> = values.collect();
    values.sort();
    values
}

#[test]
fn it_conforms_and_leaves_the_directory_as_it_was() {
    let Some(server) = slapd::own("") else { return };
    add_people(&server, 7);
    add_group(&server, "all", (1..=7).map(|n| dn(&format!("p{n}"))));
    let before = values(&server, "(objectClass=*)", "entryCSN");
    let mapped = "direction = \"both\"\n[systems.staff.tables.groups]\ndirection = \"both\"";
    let ran =
        project(server.port, "params.page_size = 3", mapped).esa("conform --system staff --write");
    let ran = ran.exits(0).says("ok    people/stale-update-is-refused");
    ran.says("ok    groups/relations-survive").says("ok    people/values-survive");

    // With these alone, a listing can go by modification times.
    let timed = "params.structures.people.attributes = [\"cn\", \"sn\", \"uidNumber\"]\n\
                 params.structures.people.classes = [\"inetOrgPerson\", \"extensibleObject\"]\n\
                 params.structures.people.relations = {}";
    let ran =
        project(server.port, timed, "direction = \"both\"").esa("conform --system staff --write");
    ran.exits(0).says("ok    people/deletions-are-reported");
    assert_eq!(values(&server, "(objectClass=*)", "entryCSN"), before);
}

#[test]
fn creates_edits_renames_and_deletions_cross_in_both_directions() {
    let Some(server) = slapd::own("") else { return };
    add_people(&server, 4);
    let project = project(server.port, "params.page_size = 2", PEOPLE);
    assert_eq!([project.sync(), project.sync()], ["pulled.created=4", ""]);

    server.change(&person("remote", "mail: remote@example.com")).unwrap();
    set(&server, "p1", "mail", "one@example.com");
    remove(&server, "p2");
    let rename = "changetype: modrdn\nnewrdn: uid=third\ndeleteoldrdn: 1";
    server.change(&format!("dn: {}\n{rename}\n", dn("p3"))).unwrap();
    project.execute(
        "INSERT INTO people (login, name, surname) VALUES ('local', 'Lo Cal', 'Cal');
         UPDATE people SET login = 'first', surname = 'First' WHERE login = 'p1';
         DELETE FROM people WHERE login = 'p4'",
    );
    let all = "pulled.created=1 pulled.updated=2 pulled.deleted=1 \
               pushed.created=1 pushed.updated=1 pushed.deleted=1";
    assert_eq!([project.sync(), project.sync()], [all, ""]);
    assert_eq!(project.rows(LOGINS), ["first", "local", "remote", "third"]);
    assert_eq!(values(&server, "(uid=*)", "dn"), ["first", "local", "remote", "third"].map(dn));
    let first = server.search("(uid=first)", "uid sn mail").unwrap();
    assert_eq!(first.len(), 4);
    assert!(
        ["sn: First", "mail: one@example.com"].iter().all(|it| first.contains(&it.to_string()))
    );

    set(&server, "local", "sn", "Theirs");
    project.execute("UPDATE people SET surname = 'Ours' WHERE login = 'local'");
    assert_eq!(project.sync(), "conflicts=1");
}

#[test]
fn names_stay_names_and_a_refused_entry_stops_no_other() {
    let Some(server) = slapd::own("") else { return };
    add_people(&server, 2);
    let project = project(server.port, "params.structures.people.filter = \"!(sn=x)\"", PEOPLE);
    project.esa("sync").exits(2).says("is not a filter");
    project.edit("esa.toml", "!(sn=x)", "(!(sn=Hid*))");
    project.sync();
    project.execute(
        "INSERT INTO people (login, name, surname, mail) VALUES ('x,ou=groups', 'a', 'a', NULL),
             ('*)(uid=*', 'b', 'b', NULL), ('#é+cn=\\ ', 'c', 'c', NULL),
             ('bad', 'd', 'd', 'é@example.com'), ('filtered', 'e', 'Hidden', NULL);
         UPDATE people SET login = 'p2', name = 'Not written' WHERE login = 'p1'",
    );
    assert_eq!([project.sync(), project.sync()], ["pushed.created=3 failed=3", "failed=3"]);
    let ran = project.esa("failures").says("not in its attribute's syntax");
    ran.says("an entry of that name exists").says("would not pass the filter");
    assert_eq!(values(&server, "(uid=*)", "cn"), ["a", "b", "c", "p1", "p2"]);
    assert_eq!(values(&server, "(ou:dn:=groups)", "dn").len(), 1);
}

#[test]
fn values_that_are_not_shown_survive_and_passwords_are_not_offered() {
    let Some(server) = slapd::own("") else { return };
    let more = "mail: b@example.com\nmail: a@example.com\ncn;lang-de: Eins\nl: Oslo\nl: Lima\n\
                userPassword: hidden-words\njpegPhoto:: /9gA";
    server.change(&person("p1", more)).unwrap();
    let lists = "params.structures.people.lists = [\"l\"]";
    let project = project(server.port, lists, "direction = \"both\"");
    project.sync();
    let row = project.rows("SELECT dn, mail, l, hex(jpegPhoto) FROM people");
    assert_eq!(row, [dn("p1") + r#"|b@example.com|["Lima","Oslo"]|FFD800"#]);
    assert!(!project.rows("SELECT * FROM people")[0].contains("hidden-words"));

    project.execute(
        r#"UPDATE people SET mail = 'c@example.com', cn = 'One', l = '["Bern","Oslo"]', jpegPhoto = x'00ff'"#,
    );
    assert_eq!([project.sync(), project.sync()], ["pushed.updated=1", ""]);
    assert_eq!(values(&server, "(uid=p1)", "mail"), ["a@example.com", "c@example.com"]);
    assert_eq!(server.search("(uid=p1)", "l").unwrap()[1..], ["l: Oslo", "l: Bern"]);
    assert_eq!(values(&server, "(uid=p1)", "cn;lang-de"), ["Eins"]);
    assert_eq!(
        server.search("(userPassword=hidden-words)", "jpegPhoto").unwrap()[1],
        "jpegPhoto:: AP8="
    );
}

#[test]
fn what_modification_times_hide_still_arrives() {
    let Some(server) =
        slapd::own(&format!("access to attrs=modifyTimestamp by dn.exact={LOGIN} =r"))
    else {
        return;
    };
    add_people(&server, 2);
    let project = project(server.port, "", PEOPLE);
    project.sync();
    // This login may read the times, and a search by them finds nothing.
    set(&server, "p1", "sn", "Edited");
    assert_eq!(project.sync(), "pulled.updated=1");

    // An entry keeps its time when its parent moves.
    let unit = format!("dn: ou=new,{SUFFIX}");
    let inside = person("moved", "").replace("ou=people", "ou=new");
    server.change(&format!("{unit}\nobjectClass: organizationalUnit\n\n{inside}")).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(2100));
    set(&server, "p2", "sn", "Later");
    project.edit("esa.toml", "params.address", "overlap = \"1ms\"\nparams.address");
    assert_eq!(project.sync(), "pulled.updated=1");
    let change = "changetype: modrdn\nnewrdn: ou=new\ndeleteoldrdn: 0\nnewsuperior: ou=people";
    server.change(&format!("{unit}\n{change},{SUFFIX}\n")).unwrap();
    assert_eq!([project.sync(), project.sync()], ["pulled.created=1", ""]);
}

#[test]
fn a_server_that_caps_searches_gives_every_entry() {
    for limit in ["5", "size.soft=5 size.hard=5 size.pr=2", "size=5 size.prtotal=disabled"] {
        let Some(server) = slapd::own(&format!("sizelimit {limit}")) else { return };
        add_people(&server, 12);
        let project = project(server.port, "", PEOPLE);
        assert_eq!(project.sync(), "pulled.created=12", "{limit}");
        remove(&server, "p7");
        assert_eq!([project.sync(), project.sync_with("--full")], ["pulled.deleted=1", ""]);
    }
}

#[test]
fn a_listing_that_stays_short_deletes_nothing() {
    let Some(server) = slapd::own("sizelimit 5") else { return };
    add_people(&server, 4);
    // These IDs have no order to search by.
    let project = project(server.port, "params.id = \"uid\"", PEOPLE);
    project.sync();
    remove(&server, "p1");
    (5..=13).for_each(|n| server.change(&person(&format!("p{n}"), "")).unwrap());
    for command in ["sync", "sync --full"] {
        project.esa(command).says("size limit was reached");
        assert_eq!(project.rows("SELECT count(*) FROM people WHERE login IN ('p1', 'p2')"), ["2"]);
    }
}

#[test]
fn neither_a_referral_nor_a_missing_base_is_taken_for_absence() {
    let Some(server) = slapd::own("") else { return };
    add_people(&server, 2);
    let project = project(server.port, "", PEOPLE);
    project.sync();
    remove(&server, "p1");
    let target = format!("ldap://localhost:{}/ou=moved,{SUFFIX}", server.port);
    let classes = "objectClass: referral\nobjectClass: extensibleObject";
    server.change(&format!("dn: ou=moved,ou=people,{SUFFIX}\n{classes}\nref: {target}\n")).unwrap();
    project.esa("sync").says(&format!("the server refers to {target}"));
    assert_eq!(project.rows(LOGINS), ["p1", "p2"]);
    project.edit("esa.toml", "params.address", "params.ignore_referrals = true\nparams.address");
    assert_eq!(project.sync(), "pulled.deleted=1");

    let rename = "changetype: modrdn\nnewrdn: ou=staff\ndeleteoldrdn: 1";
    server.change(&format!("dn: ou=people,{SUFFIX}\n{rename}\n")).unwrap();
    project.esa("sync").exits(2).says("there is no such entry");
    assert_eq!(project.rows(LOGINS), ["p2"]);
}

#[test]
fn members_that_come_in_ranges_all_arrive() {
    let Some(server) = slapd::own("") else { return };
    add_people(&server, 8);
    let members: Vec<_> = (1..=8).map(|n| dn(&format!("p{n}"))).collect();
    add_group(&server, "all", members.clone());
    let (port, faults) = ldap_relay::start(server.port);
    let more =
        "params.structures.groups.lists = [\"member\"]\nparams.structures.groups.relations = {}";
    let project = project(port, more, "structure = \"groups\"\ndirection = \"pull\"");
    project.sync();
    assert_eq!(project.rows("SELECT value FROM people, json_each(member)"), members);
    assert!(faults.lock().unwrap().continued >= 2);
}

#[test]
fn a_lost_answer_makes_no_gap_and_no_twin() {
    let Some(server) = slapd::own("") else { return };
    add_people(&server, 30);
    let (port, faults) = ldap_relay::start(server.port);
    let project = project(port, "params.page_size = 4", PEOPLE);
    faults.lock().unwrap().lose = Some((ldap_relay::ENTRY, 22));
    assert_eq!(project.sync(), "pulled.created=30");
    assert!(faults.lock().unwrap().lose.replace((ldap_relay::ADDED, 0)).is_none());
    project.execute("INSERT INTO people (login, name, surname) VALUES ('new', 'New', 'New')");
    assert!(!project.sync().contains("failed"));
    assert!(faults.lock().unwrap().lose.is_none());
    assert_eq!(project.sync(), "");
    assert_eq!((project.rows(LOGINS).len(), values(&server, "(uid=*)", "uid").len()), (31, 31));
}

#[test]
fn a_renamed_person_stays_in_their_groups() {
    let Some(server) = slapd::own("") else { return };
    add_people(&server, 2);
    set(&server, "p2", "manager", &dn("p1"));
    add_group(&server, "all", [dn("P1"), dn("p2")]);
    let project = project(server.port, "", PEOPLE);
    project.sync();
    project.execute("UPDATE people SET login = 'chief' WHERE login = 'p1'");
    assert_eq!(project.sync(), "pushed.updated=1");
    assert_eq!(values(&server, "(cn=all)", "member"), [dn("chief"), dn("p2")]);
    assert_eq!(values(&server, "(uid=p2)", "manager"), [dn("chief")]);
}

#[test]
fn groups_of_any_kind_follow_a_rename_and_lose_a_deleted_member() {
    let Some(server) = slapd::own("") else { return };
    add_people(&server, 3);
    let group = |name: &str| format!("cn={name},ou=groups,{SUFFIX}");
    add_group(&server, "dev", [dn("p2")]);
    add_group(&server, "all", [group("dev"), dn("p2"), dn("p3")]);
    let unique = format!("objectClass: groupOfUniqueNames\nuniqueMember: {}", dn("p1"));
    server.change(&format!("dn: cn=unique,{SUFFIX}\n{unique}\n")).unwrap();
    let teams = "[systems.staff.tables.teams]\nstructure = \"groups\"\ndirection = \"both\"\n\
                 fields = { cn = \"cn\" }";
    let project = project(server.port, "", &format!("{PEOPLE}\n{teams}"));
    project.sync();
    project.execute("UPDATE teams SET cn = 'eng' WHERE cn = 'dev'");
    assert_eq!(project.sync(), "pushed.updated=1");
    project.execute("DELETE FROM people WHERE login = 'p2'");
    assert_eq!(project.sync(), "pushed.deleted=1");
    assert_eq!(values(&server, "(cn=all)", "member"), [group("eng"), dn("p3")]);
    assert!(values(&server, &format!("(member={})", dn("p2")), "dn").is_empty());

    // The first name is taken, and the last differs in case alone.
    for (login, kept) in [("p3", "p1"), ("one", "one"), ("One", "One")] {
        project.execute(&format!("UPDATE people SET login = '{login}' WHERE name = 'p1'"));
        project.esa("sync");
        assert_eq!(values(&server, "(cn=unique)", "uniqueMember"), [dn(kept)]);
    }
}

#[test]
fn an_edit_that_would_leave_the_filter_is_taken_back() {
    let Some(server) = slapd::own("") else { return };
    add_people(&server, 2);
    add_group(&server, "all", [dn("p1"), dn("p2")]);
    let project = project(server.port, "params.structures.people.filter = \"(!(sn=x))\"", PEOPLE);
    project.sync();
    let surnames = values(&server, "(uid=*)", "sn");
    project.execute(
        "UPDATE people SET surname = 'x'; UPDATE people SET login = 'second' WHERE login = 'p2'",
    );
    assert_eq!([project.sync(), project.sync_with("--full")], ["failed=2", "failed=2"]);
    project.esa("failures").says("would not pass the filter");
    assert_eq!(project.rows(LOGINS), ["p1", "second"]);
    assert_eq!(values(&server, "(uid=*)", "sn"), surnames);
    assert_eq!(values(&server, "(uid=*)", "dn"), [dn("p1"), dn("p2")]);
    assert_eq!(values(&server, "(cn=all)", "member"), [dn("p1"), dn("p2")]);
}

#[test]
fn tls_and_start_tls_check_the_certificate() {
    // Without TLS no `uid` is shown.
    let Some(server) = slapd::own("access to attrs=uid by tls_ssf=64 read") else { return };
    add_people(&server, 1);
    for (port, tls) in [(server.tls_port, "true"), (server.port, "\"upgrade\"")] {
        let project = project(port, "", PEOPLE);
        project.edit("esa.toml", " }]", &format!(", tls = {tls} }}]"));
        project.esa("sync").exits(2).says("roots = ");
        project.write("root.pem", std::fs::read(server.root_certificate()).unwrap());
        project.edit("esa.toml", " }]", ", roots = \"root.pem\" }]");
        project.sync();
        assert_eq!(project.rows(LOGINS), ["p1"]);
    }
}

#[test]
fn only_the_right_password_is_a_login() {
    // The server takes a name with an empty password as an anonymous visitor, who may read.
    let Some(server) = slapd::own("") else { return };
    let project = project(server.port, "", PEOPLE);
    project.write("secret", "not-the-password");
    let ran = project.esa("sync").exits(1).says("the login is not accepted");
    assert!(!format!("{ran:?}").contains("not-the-password"));
    project.write("secret", "");
    assert_ne!(project.esa("sync").says("empty").code, 0);
    project.edit("esa.toml", "params.password = { file = \"secret\" }", "");
    project.esa("sync").exits(2).says("go together");
}

#[test]
fn a_pool_of_two_servers_flags_a_leaver_and_not_a_mover() {
    let (Some(north), Some(south)) = (slapd::own(""), slapd::own("")) else { return };
    north
        .change(&["stays", "moves", "leaves"].map(|uid| person(uid, "l: North")).concat())
        .unwrap();
    south.change(&person("other", "l: South")).unwrap();
    let member = "direction = \"pull\"\ndeletes = \"flag\"\ndeleted_flag = \"gone\"\n\
                  fields = { login = \"uid\", site = \"l\" }";
    let systems =
        system("north", north.port, "", member) + &system("south", south.port, "", member);
    let project = Project::new(&(systems + "[pools.staff]\nsystems = [\"north\", \"south\"]\n"));
    project.write("secret", PASSWORD);
    project.execute(
        "CREATE TABLE people (pk INTEGER PRIMARY KEY, login TEXT, site TEXT, gone BOOLEAN DEFAULT false)",
    );
    assert_eq!(project.sync_with("--pool staff"), "pulled.created=4");

    remove(&north, "leaves");
    remove(&north, "moves");
    south.change(&person("moves", "l: South")).unwrap();
    assert_eq!(project.sync_with("--pool staff"), "pulled.updated=1 pulled.deleted=1");
    let rows = project.rows("SELECT login, site, gone FROM people ORDER BY login");
    assert_eq!(rows, ["leaves|North|1", "moves|South|0", "other|South|0", "stays|North|0"]);
    assert_eq!(project.sync(), "");
}

#[test]
fn init_writes_a_configuration_that_syncs() {
    let Some(server) = slapd::own("") else { return };
    add_people(&server, 2);
    let (project, port) = (Project::empty(), server.port);
    let esa = |arguments: &str| run(project.command(arguments).env("LDAP_PASSWORD", PASSWORD));
    let login = format!("--param bind_dn={LOGIN} --param password=LDAP_PASSWORD");
    esa(&format!("init ldap --param address=localhost:{port} {login}")).exits(0);
    esa("sync").exits(0);
    assert_eq!(project.rows("SELECT uid FROM people ORDER BY uid"), ["p1", "p2"]);
}

#[test]
fn the_manuals_configuration_syncs() {
    let Some(server) = slapd::own("") else { return };
    add_people(&server, 2);
    let manual = include_str!("../../../docs/adapters/ldap.md");
    let block = manual.split("```toml").nth(1).unwrap().split("```").next().unwrap();
    let block = block.replace("ldap.example.com:636", &format!("localhost:{}", server.tls_port));
    let project = Project::new(&block.replace("tls = true", "tls = true, roots = \"root.pem\""));
    project.write("root.pem", std::fs::read(server.root_certificate()).unwrap());
    run(project.command("sync").env("LDAP_PASSWORD", PASSWORD)).exits(0);
    assert_eq!(project.rows(LOGINS), ["p1", "p2"]);
}

#[test]
fn managers_and_members_are_keys_of_rows_in_both_directions() {
    let Some(server) = slapd::own("") else { return };
    add_people(&server, 8);
    set(&server, "p1", "manager", &dn("p8"));
    let nested = format!("cn=nested,ou=groups,{SUFFIX}");
    add_group(&server, "all", (1..=7).map(|n| dn(&format!("p{n}"))).chain([nested.clone()]));
    let mappings = "direction = \"both\"\n\
        fields = { login = \"uid\", name = \"cn\", surname = \"sn\", boss = \"manager\" }\n\
        [systems.staff.tables.groups]\ndirection = \"both\"\nfields = { name = \"cn\" }\n\
        collections.members = { field = \"member\", column = \"person\" }";
    // The members come in ranges.
    let project = project(ldap_relay::start(server.port).0, "", mappings);
    project.execute(
        "CREATE TABLE people (pk INTEGER PRIMARY KEY, login TEXT, name TEXT, surname TEXT,
             boss INTEGER REFERENCES people);
         CREATE TABLE groups (pk INTEGER PRIMARY KEY, name TEXT);
         CREATE TABLE members (team INTEGER REFERENCES groups, person INTEGER REFERENCES people,
             PRIMARY KEY (team, person))",
    );
    project.esa("sync").exits(0);
    let bosses = "SELECT a.login, b.login FROM people a JOIN people b ON a.boss = b.pk ORDER BY 1";
    let members = "SELECT login FROM members JOIN people ON person = pk ORDER BY 1";
    assert_eq!(project.rows(bosses), ["p1|p8"]);
    assert_eq!(project.rows(members).concat(), "p1p2p3p4p5p6p7");

    set(&server, "p2", "manager", &dn("p3"));
    project.execute(
        "INSERT INTO people VALUES (100, 'new', 'New', 'New', NULL);
         UPDATE people SET boss = 100 WHERE login = 'p1';
         DELETE FROM members WHERE person IN (SELECT pk FROM people WHERE login > 'p2');
         INSERT INTO members SELECT pk, 100 FROM groups; INSERT INTO groups (name) VALUES ('empty')",
    );
    project.esa("sync").exits(0);
    assert_eq!(project.sync(), "");
    assert_eq!(project.rows(bosses), ["p1|new", "p2|p3"]);
    assert_eq!(values(&server, "(uid=p1)", "manager"), [dn("new")]);
    assert_eq!(values(&server, "(cn=all)", "member"), [nested, dn("new"), dn("p1"), dn("p2")]);
    assert_eq!(server.search("(cn=empty)", "member").unwrap()[1..], ["member:"]);
}
