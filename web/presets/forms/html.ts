/** Reads evidence from a server's HTML. A worker has no DOM, so this looks only at opening tags. */

/** The opening tags whose name matches a pattern, each with the text that follows it. */
export function tags(html: string, name: string): string[] {
  const shown = html.replace(/<!--.*?-->|<(script|style)\b.*?<\/\1>/gis, '');
  return shown.match(new RegExp(`<(?:${name})\\b[^<]*`, 'gi')) ?? [];
}

/** The value of an attribute, or '' if the tag lacks it. */
export function attribute(tag: string | undefined, name: string): string {
  const attributes = tag?.split('>', 1)[0]?.matchAll(/([^\s=]+)=(?:"([^"]*)"|'([^']*)'|(\S*))/g) ?? [];
  const found = [...attributes].find((match) => match[1]?.toLowerCase() === name);
  return found?.slice(2).join('') ?? '';
}

/** The classes with which Django, Rails, Bootstrap and ASP.NET mark a field's error. */
const FIELD_ERROR = /^(errorlist|field_with_errors|is-invalid|\w+-validation-error|validation-summary-errors)$/;
/** These may also describe a record, so they count only beside the form. */
const ANY_ERROR = /^((form|field|has)[-_])?errors?([-_](message|text|list|summary))?$|^alert-danger$/;

function errorMarks(html: string, pattern: RegExp): string[] {
  return tags(html, '\\w+').flatMap((tag) => {
    const classes = attribute(tag, 'class').split(/\s+/);
    const isMarked = attribute(tag, 'aria-invalid') === 'true' || classes.some((name) => pattern.test(name));
    return isMarked ? [tag.trim()] : [];
  });
}

/** Whether an answer has the form that was sent. If `isFilled`, it must also show one of the user's values. */
export function showsForm(html: string, fields: FormData, isFilled = false): boolean {
  const plain = (text: string) => text.replace(/&#?\w+;|[\s&<>"']/g, '');
  return tags(html, 'input|textarea|select').some((tag) => {
    const sent = fields.get(attribute(tag, 'name'));
    if (sent === null || /hidden|submit/.test(attribute(tag, 'type'))) return false;
    if (!isFilled) return true;
    const shown = plain(/^<textarea/i.test(tag) ? tag.slice(tag.indexOf('>')) : attribute(tag, 'value'));
    return shown !== '' && shown === plain(String(sent)) && !/checkbox|radio/.test(attribute(tag, 'type'));
  });
}

/** Whether an answer marks an error that the form's own page, `before`, did not have. */
export function showsErrors(html: string, before: string, fields: FormData): boolean {
  return (showsForm(html, fields) ? [FIELD_ERROR, ANY_ERROR] : [FIELD_ERROR]).some((pattern) => {
    const old = errorMarks(before, pattern);
    return errorMarks(html, pattern).some((mark) => !old.includes(mark));
  });
}
