/** Elements are built, never parsed: text stays text, and a Trusted Types policy has nothing to refuse. */

/** An element that the app can style as `::part(name)`. */
export function part<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  name: string,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  element.setAttribute('part', name);
  element.append(...children);
  return element;
}

/** A button that ignores the second click of a double click, which may land on a button that has just appeared. */
export function button(name: string, press: () => void): HTMLButtonElement {
  const element = part('button', `button ${name}`);
  element.onclick = ({ detail: clicks }) => clicks > 1 || press();
  // A key that is held down is one press, wherever the focus goes meanwhile.
  element.onkeydown = (event) => {
    if (event.repeat && (event.key === 'Enter' || event.key === ' ')) event.preventDefault();
  };
  return element;
}

/** Hides an element with no text. Leaves equal text alone, or a screen reader would say it again. */
export function setText(element: HTMLElement, text: string): void {
  if (element.textContent !== text) element.textContent = text;
  element.hidden = !text;
}

/** Gives a row's button its text, and an accessible name that says which row it is in. */
export type Labeller = (button: HTMLElement, text: string) => void;

export const isShown = (element: Element): boolean => element.getClientRects().length > 0;

/** What has the focus in an element's shadow tree. Unlike `:focus-within`, this holds while the window is inactive. */
export const focusNear = (element: Element) =>
  (element.getRootNode() as ShadowRoot).activeElement as HTMLElement | null;

export function download(file: File): void {
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement('a'), { href, download: file.name }).click();
  // Safari reads the file only after it has asked the user.
  setTimeout(() => URL.revokeObjectURL(href), 600_000);
}
