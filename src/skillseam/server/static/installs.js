// Finds skills in the registries, and shows a review before any is installed, updated or removed.

import { api, busy } from "./api.js";
import { morphChildren } from "./morph.js";
import { _, announce, byId, confirmed, element, on, showDialog, toast } from "./ui.js";

let fetching;

function openDialog(title) {
  byId("install-dialog")?.remove();
  const body = element("div", { class: "stack" });
  const heading = element("h2", { id: "install-title", tabindex: "-1", autofocus: true }, title);
  const attributes = { class: "dialog", id: "install-dialog", "aria-labelledby": heading.id };
  const dialog = element("dialog", attributes, element("div", { class: "stack" }, heading, body));
  document.body.append(dialog);
  return { dialog, body };
}

const closing = (label) => element("div", { class: "actions" }, element("button", { class: "button", "data-close": true }, label));

async function review(title, path, request) {
  fetching?.abort();
  const own = (fetching = new AbortController());
  const { dialog, body } = openDialog(title);
  const spinner = element("span", { class: "spinner" });
  body.append(element("p", { class: "row muted", role: "status" }, spinner, _("Fetching and vetting…")), closing(_("Cancel")));
  showDialog(dialog).then(() => own.abort());
  try {
    const html = await api("POST", path, request, { signal: own.signal });
    body.replaceChildren();
    morphChildren(body, html);
  } catch {
    dialog.close(); // The refusal has been shown.
  }
}

function reviewSource(source, pick) {
  return review(_("Review before installing"), "/installs/review", { source, names: pick ? [pick] : [] });
}

/** The person must read where the files went, so that does not fade as a toast does. */
async function tellOfBackups({ backups }) {
  if (!backups.length) return;
  const { dialog, body } = openDialog(_("The files that you had edited are here"));
  body.append(...backups.map((folder) => element("p", { class: "mono" }, folder)), closing(_("Close")));
  await showDialog(dialog);
}

async function search() {
  const button = byId("install-search");
  if (!button) return;
  const { words } = button.dataset;
  await busy(button, async () => {
    const html = await api("GET", `/installs/hits?${new URLSearchParams({ q: words })}`);
    if (byId("install-search")?.dataset.words !== words) return;
    morphChildren(byId("install-hits"), html);
    announce(_("The registries have answered."));
  });
}

async function drawRecord() {
  const record = byId("install-record");
  if (record) morphChildren(record, (await api("GET", `/installs/record/${encodeURIComponent(record.dataset.key)}`)).trim());
}

on("click", "#install-search", search);
on("submit", "#filters", async (form) => {
  // The words in the box may be newer than the panel's.
  const words = form.elements.q.value.trim();
  if (byId("install-search")?.dataset.words !== words) {
    morphChildren(byId("elsewhere"), await api("GET", `/skills?${new URLSearchParams({ q: words, part: "find" })}`));
  }
  await search();
});

on("submit", "#install-source", (form, event) => {
  event.preventDefault();
  reviewSource(form.elements.source.value);
});

on("click", "[data-install]", (link, event) => {
  event.preventDefault();
  const query = new URLSearchParams(link.search);
  reviewSource(query.get("install"), query.get("pick"));
});

on("click", "[data-check-updates]", ({ dataset: { checkUpdates: key } }) => {
  review(_("Updates"), "/installs/updates", { keys: key ? [key] : [] });
});

on("submit", "[data-agree]", (form, event) => {
  event.preventDefault();
  busy(event.submitter ?? form, async () => {
    const outcome = await api("POST", "/api/installs", { reviewId: form.dataset.agree, edits: form.elements.edits?.value });
    form.closest("dialog").close();
    toast(_("Installed {name}", { name: outcome.installed.map(({ name }) => name).join(", ") }));
    if (byId("install-hits")?.children.length) search();
    drawRecord();
    await tellOfBackups(outcome);
  });
});

on("click", "[data-uninstall]", async (button) => {
  const name = button.dataset.uninstall;
  const loss = _(
    "Its packages, and everyone's keys and permissions for it, go too. The files that it kept for each user, and those that you edited, are set aside in the backups folder.",
  );
  if (!(await confirmed(_("Remove {name}", { name }), loss, _("Remove")))) return;
  await busy(button, async () => {
    await tellOfBackups(await api("DELETE", `/api/installs/${encodeURIComponent(name)}`));
    location.assign("/skills");
  });
});

// Anyone can make such a link, so only a registry's skill is fetched unasked.
const linked = new URLSearchParams(location.search);
if (linked.get("install") && byId("install-source")) {
  history.replaceState(null, "", "/skills");
  const field = byId("install-source").elements.source;
  field.value = linked.get("install");
  if (/^(clawhub|github):/.test(field.value)) reviewSource(field.value, linked.get("pick"));
  else field.focus();
}
drawRecord();
