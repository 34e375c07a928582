// Prints one entry of Gemini CLI's encrypted file, or replaces it with a standard input that is not empty.
// Its arguments are the file, the service and the account.
const crypto = require("node:crypto");
const fs = require("node:fs");
const os = require("node:os");

const [file, service, account] = process.argv.slice(1);
const salt = `${os.hostname()}-${os.userInfo().username}-gemini-cli`;
const key = crypto.scryptSync("gemini-cli-oauth", salt, 32);

const parts = fs.readFileSync(file, "utf8").split(":");
const [nonce, tag, sealed] = parts.map((part) => Buffer.from(part, "hex"));
const decipher = crypto.createDecipheriv("aes-256-gcm", key, nonce).setAuthTag(tag);
const entries = JSON.parse(Buffer.concat([decipher.update(sealed), decipher.final()]).toString());

const secret = fs.readFileSync(0, "utf8");
if (secret === "") {
  process.stdout.write(entries[service][account]);
} else {
  entries[service][account] = secret;
  const fresh = crypto.randomBytes(12);
  const cipher = crypto.createCipheriv("aes-256-gcm", key, fresh);
  const content = Buffer.concat([cipher.update(JSON.stringify(entries)), cipher.final()]);
  const text = [fresh, cipher.getAuthTag(), content].map((part) => part.toString("hex")).join(":");
  const draft = `${file}-${fresh.toString("hex")}`;
  fs.writeFileSync(draft, text, { flag: "wx", mode: 0o600, flush: true });
  fs.renameSync(draft, file);
}
