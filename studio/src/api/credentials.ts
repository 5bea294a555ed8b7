const name = 'agent-gateway.credentials';

/** The key or JWT of this tab. It goes when the tab closes. */
export const credentials = {
  read: () => sessionStorage.getItem(name),
  keep: (token: string) => sessionStorage.setItem(name, token),
  forget: () => sessionStorage.removeItem(name),
};
