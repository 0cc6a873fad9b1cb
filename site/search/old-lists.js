// Finds the page that stands for a mailing list's old index, or for one of its months.

import { jsonOf, ROOT, Unreadable, whole } from "./files.js";
import { monthOf } from "./old-links.js";

const LISTS = "redirects/lists.txt";

/** Returns the address of the volume's first month, or else of the list's channel, or null if there is no such list. */
export async function pageOfList(name, volume) {
  try {
    const bytes = await whole(LISTS, "{", "no-cache");
    const { lists } = jsonOf(LISTS, bytes.subarray(0, bytes.indexOf(10)));
    if (!Object.hasOwn(lists, name)) return null;
    return `${ROOT.href}${lists[name].folder}${monthOf(volume, lists[name].months) ?? "index"}.html`;
  } catch (error) {
    if (error instanceof Unreadable) return null; // An archive without mail does not have the file.
    throw error;
  }
}
