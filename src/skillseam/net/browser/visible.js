// What a frame shows, as plain HTML: styles applied, shadow trees opened, nothing that was typed.
(limit) => {
  const kept = ["role", "id", "class", "alt", "colspan", "rowspan", "start", "open", "href"];
  const unread = /^(script|style|template|noscript|svg|iframe|object|head|input|textarea|select)$/;
  const childless = /^(br|hr|img|wbr)$/;
  const escaped = (text) => text.replace(/[&<"]/g, (sign) => `&#${sign.charCodeAt(0)};`);
  const pieces = [];
  const passwords = [];
  let size = 0;
  let pictured = 0;
  const add = (text) => {
    pieces.push(text);
    size += text.length;
  };
  const walk = (node, shown, depth) => {
    if (size > limit) return;
    if (node.nodeType === Node.TEXT_NODE && shown) add(escaped(node.data.slice(0, limit)));
    if (node.nodeType !== Node.ELEMENT_NODE) return;
    // A form's fields hide its properties, if they are named as one.
    const read = (name) => Reflect.get(Object.getPrototypeOf(node), name, node);
    const name = read("localName");
    const style = getComputedStyle(node);
    const dotted = node.type === "password" || style.webkitTextSecurity === "disc";
    if (/^(input|textarea)$/.test(name) && dotted && node.value) passwords.push(node.value);
    if (style.display === "none") return;
    if (/^(canvas|img|svg|video)$/.test(name)) {
      const box = node.getBoundingClientRect();
      if (box.bottom > 0 && box.top < innerHeight) pictured += box.width * box.height;
    }
    if (unread.test(name)) return;
    if (depth > 200) return add(escaped(read("innerText") ?? ""));
    const neutral = name === "span" || name === "label" || name === "button" || !/^[a-z][a-z0-9]*$/.test(name);
    const tag = neutral ? (/^(inline|contents)/.test(style.display) ? "span" : "div") : name;
    const gap = style.display.startsWith("inline-") || (name === "a" && style.display !== "inline") ? " " : "";
    const attributes = [...read("attributes")].filter((attribute) => kept.includes(attribute.name));
    add(`${gap}<${tag}${attributes.map((one) => ` ${one.name}="${escaped(one.value.slice(0, 200))}"`).join("")}>`);
    if (childless.test(tag)) return;
    const slotted = name === "slot" ? node.assignedNodes() : [];
    const children = slotted.length ? slotted : (read("shadowRoot")?.childNodes ?? read("childNodes"));
    for (const child of children) walk(child, style.visibility === "visible", depth + 1);
    add(`</${tag}>${gap}`);
  };
  if (document.documentElement) walk(document.documentElement, true, 0);
  return {
    html: pieces.join(""),
    cut: size > limit,
    passwords,
    pictured: pictured / (innerWidth * innerHeight || 1),
    area: innerWidth * innerHeight,
    status: performance.getEntriesByType("navigation")[0]?.responseStatus ?? 0,
  };
}
