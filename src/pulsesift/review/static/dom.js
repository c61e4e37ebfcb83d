export const byId = (id) => document.getElementById(id);
export const counted = (number) => number.toLocaleString("en");

/** Strings among the children become text, never markup. */
export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** Give an element the colour of the label with this number; 0 is for none. */
export function tinted(target, label) {
  target.style.setProperty("--colour", label ? `var(--label-${label})` : "");
  return target;
}

export function complain(message) {
  Object.assign(byId("problem"), { textContent: message, hidden: !message });
}
