package api

func (a *API) restore() {}
