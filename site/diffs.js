// Finds the patches in a message's text, in the form that `git apply` takes.

const HUNK = /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/;
const FILE_HEADER =
  /^(?:diff |[Ii]ndex:? |={20}|--- |\+\+\+ |(?:old|new|new file|deleted file) mode |(?:copy|rename) (?:from|to) |(?:dis)?similarity index |RCS file: |retrieving revision )/;
const NEW_NAME = /^(?:diff --git (?:.* "?b\/|\S+ )|\+\+\+ (?!\/dev\/null)"?(?:b\/)?)([^\t\r"]+)/;
const END_OF_TEXT = /^(?:-- \r?$|```|~~~)/;
const SURPLUS = /^(?:\+(?!\+\+ )|-\t)/;
const CHANGE_WITHOUT_HUNK = /^(?:new mode |(?:new|deleted) file mode |(?:copy|rename) to )/;

/** Returns the lines of the hunk at `start`, the number of the text's lines that it takes, and whether it is whole. */
function hunkAt(lines, start) {
  const counts = HUNK.exec(lines[start]);
  let [before, after, end] = [Number(counts[1] ?? 1), Number(counts[2] ?? 1), start + 1];
  for (; end < lines.length && (before > 0 || after > 0 || lines[end].startsWith("\\ ")); end++) {
    // Mail programs drop the space from an empty line of context, and git accepts that.
    const mark = lines[end].replace(/^\r?$/, " ")[0];
    if (!" +-".includes(mark) && !lines[end].startsWith("\\ ")) break;
    if (mark === " " || mark === "-") before--;
    if (mark === " " || mark === "+") after--;
  }
  // Empty lines of context at the very end of a message are lost with its trailing white space.
  const lost = end === lines.length && before === after && before > 0 && before <= 10 ? before : 0;
  const kept = [...lines.slice(start, end), ...Array(lost).fill(" ")];
  // Git refuses a hunk that changes nothing, and would ignore changes beyond the numbers of the first line.
  const fits = kept.some((line) => /^[-+]/.test(line)) && !SURPLUS.test(lines[end] ?? "");
  return { kept, taken: end - start, isWhole: fits && before === lost && after === lost };
}

/** Whether a hunk may follow these lines: they end with another hunk, or with the names of the old and the new file. */
function takesHunk({ lines, hunkEnd }) {
  return hunkEnd === lines.length || (lines.at(-1).startsWith("+++ ") && Boolean(lines.at(-2)?.startsWith("--- ")));
}

/** Returns the number of lines in the "GIT binary patch" at `start`. Each of its blocks ends with an empty line. */
function binaryLength(lines, start) {
  let end = start + 1;
  while (/^(?:literal|delta) \d+/.test(lines[end] ?? "")) {
    while (lines[end]?.trim()) end++;
    end++;
  }
  return end - start;
}

/**
 * Returns each patch as {text, files, isDamaged}. Changes to several files are one patch unless prose stands between
 * them. A damaged patch has lines that were wrapped or left out, and runs to the end of its mail or block of code.
 */
export function patchesIn(body) {
  const lines = body.replace(/\n$/, "").split("\n");
  const patches = [];
  const empty = () => ({ lines: [], files: new Set(), complete: 0, hunkEnd: -1, isDamaged: false });
  let current = empty();
  const finish = () => {
    const text = `${current.lines.slice(0, current.complete).join("\n")}\n`;
    if (current.complete) patches.push({ text, files: [...current.files], isDamaged: current.isDamaged });
    current = empty();
  };
  for (let at = 0; at < lines.length; ) {
    const line = lines[at];
    let [kept, taken, isChange] = [[line], 1, true];
    if (HUNK.test(line) && current.files.size) {
      const hunk = hunkAt(lines, at);
      ({ kept, taken } = hunk);
      current.isDamaged ||= !hunk.isWhole || !takesHunk(current);
      current.hunkEnd = current.lines.length + kept.length;
    } else if (line.startsWith("Binary files ") && current.lines.at(-1)?.startsWith("index ")) {
      current.isDamaged ||= !line.includes(" and /dev/null "); // The file's new content was left out.
    } else if (line.startsWith("GIT binary patch") && current.files.size) {
      taken = binaryLength(lines, at);
      kept = Array.from({ length: taken }, (_, offset) => lines[at + offset] ?? "");
    } else if (FILE_HEADER.test(line)) {
      const name = NEW_NAME.exec(line)?.[1];
      const removed = line.startsWith("+++ /dev/null") && /^--- (?:a\/)?([^\t\r]+)/.exec(lines[at - 1] ?? "")?.[1];
      if (name || removed) current.files.add(name || removed);
      // The line of hashes belongs to a change that has no hunk, such as a new empty file.
      const followsChange = line.startsWith("index ") && current.complete === current.lines.length;
      isChange = current.files.size > 0 && (CHANGE_WITHOUT_HUNK.test(line) || followsChange);
    } else {
      // A hunk that is cut off from its file would be missing from the patch, which might then apply in part.
      if (HUNK.test(line) && patches.length) patches.at(-1).isDamaged = true;
      if (current.isDamaged ? END_OF_TEXT.test(line) : line.trim() && !line.startsWith("Only in ")) finish();
      [kept, isChange] = [[], false];
    }
    for (const one of kept) current.lines.push(one);
    if (isChange) current.complete = current.lines.length;
    at += taken;
  }
  finish();
  return patches;
}
