// The rest of web/ runs in a browser, so Node's own types are not installed.
declare module "node:*";
