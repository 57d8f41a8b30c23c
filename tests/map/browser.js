import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

/** The Chromium that CHROMIUM names, or else the one on the path. */
export const launch = () =>
  chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim(),
    args: ["--disable-gpu", "--disable-quic"],
  });
