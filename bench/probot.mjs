// The peer for the webhook: Probot with a handler that does nothing, and so stores nothing.
import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import { createNodeMiddleware, Probot } from "probot";

const [port, secret] = process.argv.slice(2);
const pem = { type: "pkcs1", format: "pem" };
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048, privateKeyEncoding: pem, publicKeyEncoding: pem });
const probot = new Probot({ appId: 1, privateKey, secret, logLevel: "error" });
const app = (app) => app.on("issue_comment.created", async () => {});
const middleware = await createNodeMiddleware(app, { probot, webhooksPath: "/webhooks/github" });
createServer(middleware).listen(Number(port), "127.0.0.1", () => console.log("listening"));
