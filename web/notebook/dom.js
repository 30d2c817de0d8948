/**
 * The element that the page is known to have.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} [within]
 */
export function find(selector, type, within = document) {
  const element = within.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`No ${type.name} matches ${selector}`);
  return element;
}

/**
 * Always as text, never as HTML. Text that is the same is left alone, so a selection in it stays.
 * @param {ParentNode} within
 * @param {string} selector
 */
export function say(within, selector, text = '') {
  const element = find(selector, HTMLElement, within);
  if (element.textContent !== text) element.textContent = text;
}

/**
 * Does what the user asked for, and says so if it fails.
 * @param {() => Promise<unknown>} action
 */
export async function attempt(action, alert = find('#problem', HTMLElement)) {
  alert.textContent = '';
  try {
    await action();
  } catch (error) {
    alert.textContent = error instanceof Error ? error.message : String(error);
  }
}

/**
 * Handles the buttons inside an element. A button does nothing more until its action has ended.
 * @param {string} selector
 * @param {(button: HTMLButtonElement) => unknown} action
 * @param {HTMLElement} [alert]
 */
export function onButton(selector, action, alert) {
  find(selector, HTMLElement).addEventListener('click', async ({ target }) => {
    if (!(target instanceof HTMLButtonElement) || target.hasAttribute('aria-busy')) return;
    target.setAttribute('aria-busy', 'true');
    await attempt(async () => action(target), alert);
    target.removeAttribute('aria-busy');
  });
}

/**
 * The second click of a double click, or a key that is held down, would press whichever button has taken the
 * place of the first.
 * @param {MouseEvent | KeyboardEvent} event
 */
function ignoreRepeat(event) {
  const isRepeat = event instanceof KeyboardEvent ? event.repeat && event.key === 'Enter' : event.detail > 1;
  if (!isRepeat || !(event.target instanceof HTMLButtonElement)) return;
  event.preventDefault();
  event.stopPropagation();
}

for (const type of /** @type {const} */ (['mousedown', 'click', 'keydown'])) {
  addEventListener(type, ignoreRepeat, { capture: true });
}
