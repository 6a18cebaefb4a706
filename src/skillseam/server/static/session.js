// The session's key, which is kept where no other port can read it. server/sessions.py says why.

const NAME = "session";

export const storedKey = () => localStorage.getItem(NAME);
export const storeKey = (key) => localStorage.setItem(NAME, key);
export const forgetKey = () => localStorage.removeItem(NAME);
export const withKey = (key, address) => (key ? `/s/${key}${address}` : address);

/** Also when the Back button brings back a page that slept through the change. */
export function onKeyChange(handle) {
  addEventListener("storage", (event) => [NAME, null].includes(event.key) && handle());
  addEventListener("pageshow", (event) => event.persisted && handle());
}

const [, proof, path] = /^(?:\/s\/([\w-]+)(?=\/))?(.*)/.exec(location.pathname);

/** What this document's address began with. Behind a proxy that signs people in, there is none. */
export const openedWith = proof;

// So that the address bar, a bookmark and a copied address never hold the key.
if (proof) history.replaceState(null, "", location.origin + path + location.search + location.hash);
