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
 * Handles a form one submission at a time, so a double click saves once.
 * @param {HTMLFormElement} form
 * @param {() => Promise<unknown>} action
 * @param {HTMLElement} [alert]
 */
export function onSubmit(form, action, alert) {
  form.addEventListener('submit', async (event) => {
    event.preventDefault();
    if (form.hasAttribute('aria-busy')) return;
    form.setAttribute('aria-busy', 'true');
    await attempt(action, alert);
    form.removeAttribute('aria-busy');
  });
}
