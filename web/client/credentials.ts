/** Takes credentials out of what is exported. They are known by their names. */

const CREDENTIAL =
  /auth(?!or(?!i[sz]))|cookie|token|secret|passw|[cx]srf|nonce|session|credential|signature|jwt|(api|access|subscription|functions|private)[-_]?key|^(key|sig)$/i;

/** The names that Django, Rails, Laravel, ASP.NET, Spring and Express use. */
const CSRF_FIELD = '(?:\\w*[cx]srf\\w*|authenticity_token|_token|__RequestVerificationToken)';
const IN_FORM = new RegExp(`((?:^|&)${CSRF_FIELD}=)[^&]*`, 'gi');
const IN_JSON = new RegExp(`("${CSRF_FIELD}"\\s*:\\s*")[^"\\\\]*(?=")`, 'gi');
const IN_MULTIPART = new RegExp(`(; name="${CSRF_FIELD}"\r\n\r\n)([^\r]*)\r`, 'gi');

const PIECE_BYTES = 4_000_000;
/** Pieces overlap by more than any CSRF field is long. */
const OVERLAP_BYTES = 4000;

/** Judges the name of a header or of a query parameter. */
export const isCredential = (name: string): boolean => CREDENTIAL.test(name);

/** Takes a URL, or text that may hold one. The other parameters keep their exact bytes. */
export function withoutSecretParameters(text: string): string {
  return text.replace(/\?(\S+)/g, (_, query: string) => {
    const kept = query.split('&').filter((pair) => !isCredential(pair.replace(/=.*/, '')));
    return kept.length > 0 ? `?${kept.join('&')}` : '';
  });
}

async function multipartWithoutCsrf(body: Blob): Promise<Blob> {
  const kept: Blob[] = [];
  let keptUpTo = 0;
  for (let start = 0; start < body.size; start += PIECE_BYTES) {
    // This encoding has one character for each byte.
    const text = new TextDecoder('latin1').decode(
      await body.slice(start, start + PIECE_BYTES + OVERLAP_BYTES).arrayBuffer(),
    );
    for (const { 1: head = '', 2: value = '', index } of text.matchAll(IN_MULTIPART)) {
      const valueAt = start + index + head.length;
      if (valueAt < keptUpTo) continue;
      kept.push(body.slice(keptUpTo, valueAt));
      keptUpTo = valueAt + value.length;
    }
  }
  return new Blob([...kept, body.slice(keptUpTo)]);
}

/** Empties the value of each CSRF field, and changes no other byte. */
export async function withoutCsrfFields(body: string | Blob, type: string): Promise<string | Blob> {
  if (typeof body === 'string') return body.replace(/urlencoded/i.test(type) ? IN_FORM : IN_JSON, '$1');
  return /^multipart/i.test(type) ? multipartWithoutCsrf(body) : body;
}
