//! WebDAV requests, and their multi-status answers (RFC 4918).

use esa_sdk::http::{Request, Response};
use esa_sdk::{Context, Error, Result};
use percent_encoding::percent_decode_str;
use roxmltree::{Document, Node};

const DAV: &str = "DAV:";
const CARDDAV: &str = "urn:ietf:params:xml:ns:carddav";

/// What an answer says of one resource. A property that the server does not give is none.
#[derive(Default)]
pub struct Resource {
    pub href: String,
    /// Of the resource as a whole, given instead of properties.
    pub status: Option<u16>,
    pub etag: Option<String>,
    pub card: Option<String>,
    pub display_name: Option<String>,
    pub principal: Option<String>,
    pub homes: Vec<String>,
    pub is_collection: bool,
    pub is_address_book: bool,
    pub has_sync_tokens: bool,
}

pub struct MultiStatus {
    pub resources: Vec<Resource>,
    pub sync_token: Option<String>,
}

pub fn escape_xml(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// The root element's name and content use the prefixes `d:` for WebDAV and `c:` for CardDAV.
pub fn request(method: &str, url: &str, depth: u8, root: &str, content: &str) -> Request {
    let body = format!(
        r#"<?xml version="1.0" encoding="utf-8"?><{root} xmlns:d="{DAV}" xmlns:c="{CARDDAV}">{content}</{root}>"#
    );
    let request = Request::new(method, url).header("depth", depth.to_string());
    request.body("application/xml; charset=utf-8", body)
}

pub fn propfind(url: &str, depth: u8, properties: &str) -> Request {
    request("PROPFIND", url, depth, "d:propfind", &format!("<d:prop>{properties}</d:prop>"))
}

/// The decoded segments of the path of a URL or an href.
pub fn segments(href: &str) -> Vec<String> {
    let path = match href.split_once("://") {
        Some((scheme, rest)) if !scheme.contains('/') => rest.split_once('/').map_or("", |it| it.1),
        _ => href,
    };
    let decode = |segment| percent_decode_str(segment).decode_utf8_lossy().into_owned();
    path.split('/').filter(|segment| !segment.is_empty()).map(decode).collect()
}

fn children<'a, 'x>(node: Node<'a, 'x>, name: &'static str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.children().filter(move |child| child.has_tag_name((DAV, name)))
}

fn text(node: Node) -> Option<String> {
    node.text().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned)
}

fn status(node: Node) -> Option<u16> {
    children(node, "status").next()?.text()?.split_whitespace().nth(1)?.parse().ok()
}

impl Resource {
    fn read(response: Node, href: String) -> Self {
        let mut resource = Resource { href, status: status(response), ..Resource::default() };
        let found =
            children(response, "propstat").filter(|it| matches!(status(*it), Some(200..300)));
        for property in found.flat_map(|it| children(it, "prop")).flat_map(|it| it.children()) {
            let names = |name| property.descendants().any(|it| it.has_tag_name::<(_, _)>(name));
            let mut hrefs = children(property, "href").filter_map(text);
            match (property.tag_name().namespace().unwrap_or_default(), property.tag_name().name())
            {
                (DAV, "getetag") => resource.etag = text(property),
                (DAV, "displayname") => resource.display_name = text(property),
                (DAV, "current-user-principal") => resource.principal = hrefs.next(),
                (DAV, "resourcetype") => {
                    resource.is_collection = names((DAV, "collection"));
                    resource.is_address_book = names((CARDDAV, "addressbook"));
                }
                (DAV, "supported-report-set") => {
                    resource.has_sync_tokens = names((DAV, "sync-collection"));
                }
                (CARDDAV, "addressbook-home-set") => resource.homes = hrefs.collect(),
                (CARDDAV, "address-data") => resource.card = text(property),
                _ => {}
            }
        }
        resource
    }
}

impl MultiStatus {
    /// Anything else is an error for the whole call: a login page, say, is not an empty list.
    pub fn read(response: Response, doing: &str) -> Result<Self> {
        let response = response.needed(&format!("cannot {doing}"))?;
        let garbled = format!("cannot {doing}: the answer is not WebDAV's");
        let document = Document::parse(response.text()?);
        let document = document.context(&garbled)?;
        let root = document.root_element();
        if response.status != 207 || !root.has_tag_name((DAV, "multistatus")) {
            return Err(Error::fatal(garbled));
        }
        let resources = children(root, "response").flat_map(|response| {
            children(response, "href").filter_map(text).map(move |it| Resource::read(response, it))
        });
        let sync_token = children(root, "sync-token").find_map(text);
        Ok(MultiStatus { resources: resources.collect(), sync_token })
    }
}
