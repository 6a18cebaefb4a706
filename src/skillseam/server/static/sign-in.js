// Goes on to the page that was asked for if this browser is signed in, and else shows the form.

import { forgetKey, onKeyChange, openedWith, storedKey, storeKey, withKey } from "./session.js";

const STAYED_MS = 2000;
const { key, refused } = document.body.dataset;
const query = new URLSearchParams(location.search);
// The first release's links held the token itself.
if (query.has("token")) history.replaceState(null, "", location.origin + location.pathname);
const asked = location.pathname === "/sign-in" ? query.get("next") : location.pathname + location.search + location.hash;
const wanted = asked?.startsWith("/") ? asked : "/";

function goOn() {
  if (!storedKey()) return;
  // A download leaves this page in its tab.
  setTimeout(() => (document.getElementById("onward").hidden = false), STAYED_MS);
  location.replace(withKey(storedKey(), wanted));
}

function showForm() {
  // Drafts are not for whoever signs in next.
  sessionStorage.clear();
  const panel = document.getElementById("sign-in");
  const form = panel.querySelector("form");
  form.action = `/sign-in?${new URLSearchParams({ next: wanted })}`;
  document.title = panel.dataset.title;
  panel.hidden = false;
  form.elements.token.focus();
  onKeyChange(goOn);
}

if (key) storeKey(key);
else if (openedWith === storedKey()) forgetKey();

if (storedKey() && refused !== "token") goOn();
else showForm();
