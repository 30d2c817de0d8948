/** Numbers and dates in the page's language, and names in ordinary words. */

function pageLanguage(): string[] {
  try {
    return Intl.NumberFormat.supportedLocalesOf(document.documentElement.lang);
  } catch {
    return []; // The page names no valid language, so the browser's is used.
  }
}

export const formatNumber = (value: number): string => value.toLocaleString(pageLanguage());

export function formatBytes(count: number): string {
  const power = Math.min(3, Math.floor(Math.log10(count || 1) / 3));
  const digits = power ? 1 : 0;
  return (count / 1000 ** power).toLocaleString(pageLanguage(), {
    style: 'unit',
    unit: ['byte', 'kilobyte', 'megabyte', 'gigabyte'][power],
    unitDisplay: power ? 'short' : 'long',
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
  });
}

/** The date is always there, since the text may stay on screen past midnight. */
export const formatTime = (timestamp: number): string =>
  new Date(timestamp).toLocaleString(pageLanguage(), {
    month: 'short',
    day: 'numeric',
    hour: 'numeric',
    minute: '2-digit',
  });

/** `siteVisits`, `site_visits` and `site-visits` all give "site visits". */
export const toWords = (name: string): string =>
  name
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .replace(/[-_\s]+/g, ' ')
    .trim()
    .toLowerCase();

export const capitalize = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export const UUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/gi;

/** One line of at most that many characters, with no UUID. */
export function shorten(text: string, most: number): string {
  const start = text.trim().slice(0, most * 10);
  const characters = [...start.replace(UUID, '…').replace(/\s+/g, ' ')];
  return characters.length > most ? `${characters.slice(0, most).join('').trim()}…` : characters.join('');
}
