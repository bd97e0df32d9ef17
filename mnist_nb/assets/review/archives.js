// Minimal zip and xlsx writers, so that the page needs no library and no network.

const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0xedb88320 : 0);
  return value;
});

function computeCrc32(bytes) {
  return ~bytes.reduce((crc, byte) => CRC_TABLE[(crc ^ byte) & 0xff] ^ (crc >>> 8), ~0) >>> 0;
}

/** Packs [byteCount, value] pairs as little-endian integers. */
function packIntegers(...pairs) {
  return Uint8Array.from(pairs.flatMap(([size, value]) => Array.from({ length: size }, (_, i) => value >>> (8 * i))));
}

/** Returns an uncompressed zip of [name, text or bytes] entries. */
function createZip(entries) {
  const encoder = new TextEncoder(), files = [], directory = [];
  let offset = 0, directorySize = 0;
  for (const [path, contents] of entries) {
    const name = encoder.encode(path), bytes = typeof contents === "string" ? encoder.encode(contents) : contents;
    // Version, flags, method, time and date, checksum, both sizes, name length, extra length.
    const header = packIntegers([2, 20], [2, 0], [2, 0], [4, 0x210000], [4, computeCrc32(bytes)],
      [4, bytes.length], [4, bytes.length], [2, name.length], [2, 0]);
    files.push(packIntegers([4, 0x04034b50]), header, name, bytes);
    directory.push(packIntegers([4, 0x02014b50], [2, 20]), header, new Uint8Array(10), packIntegers([4, offset]), name);
    offset += 30 + name.length + bytes.length;
    directorySize += 46 + name.length;
  }
  const end = packIntegers([4, 0x06054b50], [4, 0], [2, entries.length], [2, entries.length],
    [4, directorySize], [4, offset], [2, 0]);
  return new Blob([...files, ...directory, end]);
}

function escapeXml(text) {
  return text.toWellFormed().replace(/\p{Cc}/gu, "?").replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Returns a workbook. `sheets` maps each name to rows of {text, isNumber, color}, where color is one of `colors`. */
function createXlsx(sheets, colors) {
  const schemas = "http://schemas.openxmlformats.org", relations = `${schemas}/officeDocument/2006/relationships`;
  const namespace = `xmlns="${schemas}/spreadsheetml/2006/main"`;
  const joinXml = (items, format) => [...items].map(format).join("");
  const styles = new Map([["0,0", 0]]); // "number format, fill" to style index
  const formatCell = ({ text, isNumber, color }) => {
    const decimalCount = isNumber ? (text.split(".")[1] ?? "").length : 0;
    const key = `${isNumber ? 164 + decimalCount : 0},${color ? 2 + colors.indexOf(color) : 0}`;
    if (!styles.has(key)) styles.set(key, styles.size);
    const value = isNumber ? `><v>${Number(text)}</v>` : text ? ` t="inlineStr"><is><t>${escapeXml(text)}</t></is>` : ">";
    return `<c s="${styles.get(key)}"${value}</c>`;
  };
  const parts = [...sheets.values()].map((rows, index) => [`sheet${index + 1}`, "worksheet",
    `<worksheet ${namespace}><sheetData>${joinXml(rows, (row) => `<row>${joinXml(row, formatCell)}</row>`)}</sheetData></worksheet>`]);
  const numberFormats = joinXml(Array(16).keys(), (count) => `<numFmt numFmtId="${164 + count}" formatCode="${(0).toFixed(count)}"/>`);
  const fills = joinXml(["none", "gray125"], (type) => `<fill><patternFill patternType="${type}"/></fill>`)
    + joinXml(colors, (color) => `<fill><patternFill patternType="solid"><fgColor rgb="FF${color}"/></patternFill></fill>`);
  const formats = joinXml(styles.keys(), (key) => key.replace(/(.*),(.*)/,
    '<xf numFmtId="$1" fillId="$2" fontId="0" borderId="0" xfId="0" applyNumberFormat="1" applyFill="1"/>'));
  parts.push(["styles", "styles", `<styleSheet ${namespace}><numFmts>${numberFormats}</numFmts>`
    + `<fonts><font><sz val="11"/><name val="Calibri"/></font></fonts><fills>${fills}</fills><borders><border/></borders>`
    + `<cellStyleXfs><xf/></cellStyleXfs><cellXfs>${formats}</cellXfs>`
    + '<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>']);
  const formatRelations = (targets) => `<Relationships xmlns="${schemas}/package/2006/relationships">${joinXml(targets,
    ([name, type], index) => `<Relationship Id="r${index + 1}" Type="${relations}/${type}" Target="${name}.xml"/>`)}</Relationships>`;
  const contentTypes = joinXml([["workbook", "sheet.main"], ...parts], ([name, type]) =>
    `<Override PartName="/xl/${name}.xml" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.${type}+xml"/>`);
  const sheetList = joinXml(sheets.keys(), (name, index) => `<sheet name="${escapeXml(name)}" sheetId="${index + 1}" r:id="r${index + 1}"/>`);
  return createZip([
    ["[Content_Types].xml", `<Types xmlns="${schemas}/package/2006/content-types">`
      + `<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>${contentTypes}</Types>`],
    ["_rels/.rels", formatRelations([["xl/workbook", "officeDocument"]])],
    ["xl/workbook.xml", `<workbook ${namespace} xmlns:r="${relations}"><sheets>${sheetList}</sheets></workbook>`],
    ["xl/_rels/workbook.xml.rels", formatRelations(parts)],
    ...parts.map(([name, , xml]) => [`xl/${name}.xml`, xml]),
  ]);
}
