//! What is offered without being declared.

pub struct Preset {
    pub name: &'static str,
    pub class: &'static str,
    pub filter: Option<&'static str>,
    pub naming: &'static str,
    /// Unless it is the naming attribute.
    pub identifying: Option<&'static str>,
    /// Unless they are all that the class allows.
    pub attributes: Option<&'static str>,
}

const fn plain(name: &'static str, class: &'static str, naming: &'static str) -> Preset {
    Preset { name, class, filter: None, naming, identifying: None, attributes: None }
}

const STANDARD: [Preset; 2] =
    [plain("people", "inetOrgPerson", "uid"), plain("groups", "groupOfNames", "cn")];

/// Its classes allow hundreds of attributes, and a computer is a `user` too.
const ACTIVE_DIRECTORY: [Preset; 2] = [
    Preset {
        filter: Some("(objectCategory=person)"),
        identifying: Some("sAMAccountName"),
        attributes: Some(
            "sAMAccountName userPrincipalName givenName sn displayName description mail \
             telephoneNumber mobile title department company employeeID \
             physicalDeliveryOfficeName streetAddress l st postalCode c dn",
        ),
        ..plain("people", "user", "cn")
    },
    Preset {
        identifying: Some("sAMAccountName"),
        attributes: Some("sAMAccountName description mail dn"),
        ..plain("groups", "group", "cn")
    },
];

pub fn all(is_active_directory: bool) -> &'static [Preset] {
    if is_active_directory { &ACTIVE_DIRECTORY } else { &STANDARD }
}

pub const MEMBERSHIPS: [&str; 2] = ["member", "uniqueMember"];

pub fn is_membership(attribute: &str) -> bool {
    MEMBERSHIPS.contains(&attribute)
}

/// The attributes among these that lead to people, each with its target.
pub fn relations(attributes: &[String]) -> impl Iterator<Item = (String, String)> {
    let leading = attributes.iter().filter(|name| is_membership(name) || *name == "manager");
    leading.map(|name| (name.clone(), "people".to_owned()))
}

/// Passwords, their hashes and keys stay in the directory unless they are asked for by name.
pub fn is_offered_unasked(attribute: &str) -> bool {
    const SECRET: &str =
        "passw pwd secret credential pkcs12 nthash principalkey krb5key privatekey";
    let name = attribute.to_ascii_lowercase();
    name != "objectclass" && !SECRET.split(' ').any(|part| name.contains(part))
}

#[test]
fn secrets_of_the_common_schemas_are_not_offered() {
    let secrets = "userPassword unicodePwd sambaNTPassword authPassword pwdHistory userPKCS12 \
                   ms-Mcs-AdmPwd krbPrincipalKey ipaNTHash supplementalCredentials oathSecret";
    assert!(!secrets.split_whitespace().any(is_offered_unasked));
    assert!(["mail", "userCertificate", "sshPublicKey"].into_iter().all(is_offered_unasked));
}
